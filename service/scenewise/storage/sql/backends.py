"""How each kind of database is reached, and how its transactions begin."""

import sqlite3
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from pydantic_core import to_json

from scenewise.errors import StartupError

_create_engine = partial(
    sa.create_engine, json_serializer=lambda value: to_json(value).decode(), hide_parameters=True
)
# These options make a lost server show within seconds. Options in the URL override them.
_POSTGRESQL_OPTIONS = {
    "application_name": "scenewise",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "20000",
}


@dataclass(frozen=True)
class Backend:
    engine: sa.Engine
    name: str
    """The name is shown in messages, so it holds no password."""
    begin_reading: str
    begin_writing: str
    begin_migrating: str


def choose_backend(data_dir: Path, url: str | None) -> Backend:
    if not url:
        return _sqlite(data_dir / "scenewise.db")
    scheme, _, rest = url.partition("://")
    if scheme == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
        return _sqlite(Path(rest[1:]))
    if scheme in ("postgres", "postgresql", "postgresql+psycopg"):
        try:
            return _postgresql(sa.make_url(url))
        except (ValueError, sa.exc.ArgumentError):
            pass  # The library's message might quote the password.
    raise StartupError(
        "SCENEWISE_DATABASE_URL must be sqlite:///PATH or postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
    )


def is_disk_full(error: BaseException | None) -> bool:
    in_sqlite = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return in_sqlite or getattr(error, "sqlstate", None) == "53100"


def _sqlite(path: Path) -> Backend:
    engine = _create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": None, "timeout": 30},
        # The thread count already bounds the connections. The last one used has the warmest page cache.
        pool_size=0,
        pool_use_lifo=True,
    )
    sa.event.listen(engine, "connect", _configure_sqlite)
    return Backend(engine, str(path), "BEGIN", "BEGIN IMMEDIATE", "BEGIN IMMEDIATE")


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # A page of 8 KB holds five vectors with little waste. FULL makes a commit survive a power cut.
    connection.executescript(
        "PRAGMA page_size=8192; PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON;"
        "PRAGMA journal_size_limit=64000000;"
    )


def _postgresql(url: sa.URL) -> Backend:
    engine = _create_engine(
        url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_OPTIONS, **url.query}),
        # A prepared statement would keep the plan that suited a table while it was small.
        connect_args={"prepare_threshold": None},
        isolation_level="READ COMMITTED",
        pool_pre_ping=True,
        pool_size=10,
        max_overflow=5,
        pool_timeout=10,
    )
    return Backend(
        engine,
        url.set(query={}).render_as_string(hide_password=True),
        begin_reading="SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        # A replica that freezes in the middle of a write loses its lock.
        begin_writing="SET LOCAL lock_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '20s'",
        begin_migrating="SELECT pg_advisory_xact_lock(hashtext('scenewise migrations'))",
    )
