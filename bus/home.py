"""A home: the folder that holds one space's files, its passwords and its address."""

import getpass
import os
import re
import secrets
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from ..contracts.access import PARTS, STREAM, Role, User
from ..contracts.base import Model, parse, validate
from ..contracts.errors import Refused
from ..contracts.subjects import Name, Subjects, check_name
from .locks import Lock

if TYPE_CHECKING:
    from .settings import Settings

HOME_FORMAT = 1
MAIN = "main"


@dataclass(frozen=True)
class Login:
    url: str
    space: str
    name: str
    password: str | None = field(default=None, repr=False)

    @property
    def user(self) -> str:
        """The NATS user. Spaces can share a server, so it names any space but the default."""
        return self.name if self.space == MAIN else f"{self.name}.{self.space}"

    @property
    def subjects(self) -> Subjects:
        return Subjects(self.space)


class Account(Model):
    role: Role | None = None
    """None for a part of lorebus."""
    password: str


class Credentials(Model):
    format: int = HOME_FORMAT
    space: Name
    owner: Name
    accounts: dict[str, Account]

    def add(self, name: str, role: Role | None) -> None:
        known = self.accounts.get(name)
        password = known.password if known else f"p{secrets.token_hex(20)}"
        self.accounts[name] = Account(role=role, password=password)


class Home:
    def __init__(self, path: str | Path | None = None) -> None:
        self.path = (
            Path(path or os.environ.get("LOREBUS_HOME") or ".lorebus").expanduser().resolve()
        )
        self.credentials_file = self.path / "credentials.json"

    @cached_property
    def settings(self) -> "Settings":
        from .settings import load_settings  # slow to import

        return load_settings(self.path / "lorebus.toml")

    def database(self, part: str) -> Path:
        return self.path / f"{part}.db"

    def credentials(self) -> Credentials:
        """The home's passwords. The first call makes the home, and its first approver."""
        if self.credentials_file.exists() and set(PARTS) <= set((found := self._read()).accounts):
            return found
        with self.editing() as credentials:
            return credentials

    @contextmanager
    def editing(self) -> Generator[Credentials]:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = Lock(self.path / "run" / "credentials.lock")
        except OSError as error:
            raise Refused(
                f"{self.path} cannot be a home ({error.strerror}); choose another"
            ) from None
        with lock:
            lock.take()
            credentials = self._read() if self.credentials_file.exists() else self._found()
            for part in (*PARTS, STREAM):
                credentials.add(part, None)
            yield credentials
            write_private(self.credentials_file, credentials.model_dump_json(indent=2))

    def login(self, url: str, name: str | None = None) -> Login:
        """A user's login: the one in the URL if it has one, or else from this home."""
        try:
            parts = urlsplit(url if "://" in url else f"nats://{url}")
            address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
            if parts.username and name is None:
                user, _, space = unquote(parts.username).partition(".")
                password = parts.password and unquote(parts.password)
                space = space or self.settings.space or MAIN
                return Login(address, check_name(space), check_name(user), password)
        except ValueError as error:
            raise Refused(f"the server's URL is wrong: {error}") from None
        credentials = self.credentials()
        name = (name or credentials.owner).lower()
        if name not in credentials.accounts:
            raise Refused(f"this home has no user {name[:60]!r}; add one with: lorebus users add")
        return Login(address, credentials.space, name, credentials.accounts[name].password)

    def _read(self) -> Credentials:
        try:
            record = parse(self.credentials_file.read_bytes())
            if validate(_Stamp, record).format > HOME_FORMAT:
                raise Refused("written by a newer lorebus; upgrade this one")
            credentials = validate(Credentials, record)
        except (Refused, OSError) as error:
            raise Refused(f"{self.credentials_file}: {error}") from None
        if self.settings.space not in (None, credentials.space):
            raise Refused(
                f"{self.path} holds the space {credentials.space}; give each its own home"
            )
        return credentials

    def _found(self) -> Credentials:
        if not any(entry.name not in ("run", "lorebus.toml") for entry in self.path.iterdir()):
            (self.path / ".gitignore").write_text("*\n")
        owner = validate(User, {"name": self.settings.approver or _login_name()}).name
        credentials = Credentials(space=self.settings.space or MAIN, owner=owner, accounts={})
        credentials.add(owner, "approver")
        return credentials


class _Stamp(Model):
    format: int


def _login_name() -> str:
    try:
        name = re.sub(r"[^a-z0-9_-]", "-", getpass.getuser().lower())
        return User(name=name).name
    except (OSError, KeyError, ValueError):
        return "owner"


def write_private(path: Path, text: str) -> None:
    """Replace a file whole, with one that only its owner can read."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
