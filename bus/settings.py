"""Settings, from `lorebus.toml` in the home and, above that, from `LOREBUS_*` variables."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import Field
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from ..contracts.base import validate
from ..contracts.errors import Refused
from ..contracts.subjects import Name

Positive = Annotated[float, Field(gt=0)]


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
    patience_s: Positive = Field(default=15, description="how long to wait for a silent part")
    reminder_s: Positive = Field(default=3600, description="time between reminders of a case")
    stream_bytes: Annotated[int, Field(ge=4 << 20)] = Field(
        default=1 << 30, description="size of the stream; when it is full, publishers wait"
    )
    holds: list[str] = Field(default=[], description="holds that the router pulls on a timer")
    pull_s: Positive = Field(default=60, description="time between those pulls")
    embedding_model: str | None = Field(
        default=None, description="a name or a folder; default all-MiniLM-L6-v2; `none` for none"
    )
    model: str | None = Field(default=None, description="the litellm model that words entries")
    model_url: str | None = Field(default=None, description="base URL for every model call")
    flash_models: list[str] = Field(
        default=["gpt-5-nano"], description="the first routing's cheap tier"
    )
    medium_models: list[str] = Field(default=["gpt-5-mini"], description="its middle tier")
    deep_models: list[str] = Field(default=["gpt-5"], description="its tier for risky work")
    value_of_success: Positive = Field(
        default=5, description="what a success with no `impact` is worth, in the unit of `cost`"
    )


def load_settings(path: Path) -> Settings:
    try:
        written = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        return validate(Settings, written | EnvSettingsSource(Settings)())
    except (tomllib.TOMLDecodeError, UnicodeError, OSError) as error:
        raise Refused(f"{path}: {error}; mend it as UTF-8 TOML") from None
    except (Refused, SettingsError) as error:
        raise Refused(f"{path} or a LOREBUS_ variable: {error}") from None
