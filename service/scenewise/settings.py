"""Every setting is declared once, as a field that is both a flag and a SCENEWISE_* variable.

Each command names the class of settings that it reads. A field with no description has no flag.
"""
# mypy refuses a class with both frozen and unfrozen bases, which pydantic allows.
# mypy: disable-error-code="misc"

import re
from dataclasses import dataclass, field
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import BaseSettings

from scenewise_models.options import DECODING_MB, EngineOptions, UserPath

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class ApiKey:
    """A key is written `KEY`, `KEY:read`, or with collections as `KEY:write:holiday+work`."""

    secret: str = field(repr=False)
    writes: bool = True
    collections: frozenset[str] | None = None  # None stands for all collections.

    @classmethod
    def parse(cls, text: str) -> "ApiKey":
        """Raise a ValueError for a miswritten key. Its message never quotes the key, which is a secret."""
        match text.split(":"):
            case [secret] if secret:
                return cls(secret)
            case [secret, ("read" | "write") as role] if secret:
                return cls(secret, role == "write")
            case [secret, ("read" | "write") as role, names] if secret and all(names.split("+")):
                return cls(secret, role == "write", frozenset(names.split("+")))
        raise ValueError("write each key as KEY, KEY:read, KEY:write, KEY:read:NAME+NAME or KEY:write:NAME")

    def covers(self, collection: str) -> bool:
        return self.collections is None or collection in self.collections


def _split(text: str | tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(",")))) if isinstance(text, str) else text


def _origin(text: str) -> str:
    """Write an origin as browsers send it: in lower case, with no default port and no closing slash."""
    origin = text.lower().removesuffix("/")
    if origin != "*" and not re.fullmatch(
        r"[a-z][a-z0-9+.-]*://([\w.-]+|\[[0-9a-f:]+])(:\d+)?", origin, re.ASCII
    ):
        raise ValueError(
            "write each origin as SCHEME://HOST[:PORT] in ASCII, with no path or wildcard, or give *"
        )
    return origin.removesuffix({"http": ":80", "https": ":443"}.get(origin.partition(":")[0], ""))


class Settings(BaseSettings, env_prefix="SCENEWISE_", env_ignore_empty=True, enable_decoding=False):
    """An argument wins over its variable, which wins over the default. An empty variable counts as unset."""


class EngineSettings(EngineOptions, Settings):
    """The models package declares the engine's options, and this class reads them from variables too."""


class DatabaseSettings(Settings):
    data_dir: UserPath = Field(user_data_path("scenewise"), description="folder of the collections")
    database_url: str | None = Field(
        None, description="postgresql://... or sqlite:///PATH (default: scenewise.db in the data folder)"
    )
    search_url: str | None = Field(
        None, description="search on this Milvus, as http://HOST:PORT (default: an index in the process)"
    )
    preview_url: str | None = Field(
        None, description="keep previews under s3://BUCKET/PREFIX (default: in the database)"
    )


class PipelineSettings(EngineSettings):
    redis_url: str | None = Field(None, description="keep the cache in this Redis, not in the process")
    cache_mb: int = Field(32, ge=0, description="size of the in-process cache; 0 turns it off")
    batch_size: int | None = Field(None, ge=1, description="largest batch (default: what suits the device)")
    queue_size: int | None = Field(
        None,
        ge=1,
        description="inputs that may wait, per model and priority (default: 64, or more if needed)",
    )
    max_body_mb: int = Field(100, ge=1, description="largest request body or picture file")
    decoding_mb: int = Field(DECODING_MB, ge=16, description="memory for all pictures that are being decoded")


class ServerSettings(DatabaseSettings, PipelineSettings):
    host: str = Field("127.0.0.1", description="address to listen on")
    port: int = Field(8000, ge=0, le=65535, description="port to listen on; 0 picks a free one")
    api_keys: Annotated[
        tuple[Annotated[ApiKey, BeforeValidator(ApiKey.parse)], ...], BeforeValidator(_split)
    ] = Field((), description="comma-separated KEY[:read|write[:COLLECTION+...]]")
    allow_no_key: bool = Field(False, description="listen beyond loopback although no key is set")
    allowed_hosts: Annotated[tuple[str, ...], BeforeValidator(_split)] = Field(
        (), description="host names to answer to when no key is set, or *"
    )
    allowed_origins: Annotated[
        tuple[Annotated[str, AfterValidator(_origin)], ...], BeforeValidator(_split)
    ] = Field(
        (), description="comma-separated sites whose pages may call the API, such as https://example.com"
    )
    client_timeout: float = Field(20, gt=0, le=86400, description="seconds for which a request may stall")
    log_format: Literal["text", "json"] = Field("text", description="json also logs each request")


class ClientSettings(DatabaseSettings, PipelineSettings):
    url: str | None = Field(
        None, description="use this server, with the key in SCENEWISE_API_KEY (default: run the models here)"
    )
    api_key: str | None = Field(None, repr=False)
