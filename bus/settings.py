"""Settings, from `lorebus.toml` in the home and, above that, from `LOREBUS_*` variables."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import Field
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from ..contracts.base import validate
from ..contracts.errors import Refused
from ..contracts.subjects import Name

Seconds = Annotated[float, Field(gt=0)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOREBUS_", extra="forbid")

    nats: str | None = Field(default=None, description="URL of an outside NATS server")
    space: Name | None = Field(default=None, description="the space of a new home; default `main`")
    approver: Name | None = Field(
        default=None, description="the first approver of a new home; default your login name"
    )
    port: Annotated[int, Field(ge=1, le=65535)] | None = Field(
        default=None, description="loopback port of the embedded server; default a free one"
    )
    trust_server: bool = Field(
        default=False, description="govern even on a server that does not enforce identity"
    )
    patience_s: Seconds = Field(default=15, description="how long to wait for a silent part")
    reminder_s: Seconds = Field(default=3600, description="time between reminders of a case")
    stream_bytes: Annotated[int, Field(ge=4 << 20)] = Field(
        default=1 << 30, description="size of the stream; when it is full, publishers wait"
    )


def load_settings(path: Path) -> Settings:
    try:
        written = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        return validate(Settings, written | EnvSettingsSource(Settings)())
    except (tomllib.TOMLDecodeError, UnicodeError, OSError) as error:
        raise Refused(f"{path}: {error}; mend it as UTF-8 TOML") from None
    except (Refused, SettingsError) as error:
        raise Refused(f"{path} or a LOREBUS_ variable: {error}") from None
