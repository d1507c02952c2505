"""How each kind of database is reached, and how its transactions begin."""

import sqlite3
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import sqlalchemy as sa
from pydantic_core import to_json

from scenewise.errors import StartupError
from scenewise.storage.sql.sqlite_files import SqliteFiles

_create_engine = partial(
    sa.create_engine, json_serializer=lambda value: to_json(value).decode(), hide_parameters=True
)
_OLDEST_SQLITE = (3, 33)
# These options make a lost server show within seconds. Options in the URL override them.
_POSTGRESQL_OPTIONS = {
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
    files: SqliteFiles | None = None
    other_versions: sa.TextClause | None = None
    """This asks whether another version of scenewise may be connected."""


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


def is_race(error: BaseException | None) -> bool:
    """These are PostgreSQL's codes for a duplicate key and for a deadlock."""
    return getattr(error, "sqlstate", None) in ("23505", "40P01")


def is_lock_timeout(error: BaseException | None) -> bool:
    in_sqlite = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
    return in_sqlite or getattr(error, "sqlstate", None) == "55P03"


def is_damage(error: BaseException | None) -> bool:
    code = getattr(error, "sqlite_errorcode", 0)
    return (
        code & 0xFF == sqlite3.SQLITE_CORRUPT
        or code == sqlite3.SQLITE_IOERR_READ
        or str(error).startswith("Could not decode to UTF-8")
        or getattr(error, "sqlstate", None) in ("XX001", "XX002")
    )


def _sqlite(path: Path) -> Backend:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StartupError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and scenewise needs 3.33 or later. "
            "Use a Python from uv or conda, which has its own, or give --database-url a PostgreSQL."
        )
    engine = _create_engine(
        sa.URL.create("sqlite", database=str(path)),
        connect_args={"isolation_level": None, "timeout": 30},
        # The thread count already bounds the connections. The last one used has the warmest page cache.
        pool_size=0,
        pool_use_lifo=True,
    )
    sa.event.listen(engine, "connect", _configure_sqlite)
    return Backend(engine, str(path), "BEGIN", "BEGIN IMMEDIATE", "BEGIN IMMEDIATE", SqliteFiles(path))


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    if not connection.execute("PRAGMA page_count").fetchone()[0]:
        # A page of 8 KB holds five vectors with little waste. With auto_vacuum, deleting shrinks the file.
        connection.executescript("PRAGMA page_size=8192; PRAGMA auto_vacuum=FULL;")
    # FULL makes a commit survive a power cut. The log is kept to 2 MB, which the reserve can make room for.
    connection.executescript(
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON;"
        "PRAGMA wal_autocheckpoint=256; PRAGMA journal_size_limit=64000000;"
    )


def _postgresql(url: sa.URL) -> Backend:
    from importlib.metadata import version

    from scenewise.storage.sql.watchdog import Watchdog  # It imports the driver, which is slow.

    name = f"scenewise {version('scenewise')}"
    engine = _create_engine(
        url.set(
            drivername="postgresql+psycopg",
            query={"application_name": name, **_POSTGRESQL_OPTIONS, **url.query},
        ),
        # A prepared statement would keep the plan that suited a table while it was small.
        connect_args={"prepare_threshold": None},
        isolation_level="READ COMMITTED",
        pool_size=10,
        max_overflow=5,
        pool_timeout=10,
    )
    Watchdog().watch(engine)
    return Backend(
        engine,
        url.set(query={}).render_as_string(hide_password=True),
        begin_reading="SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",
        # A replica that freezes in the middle of a write loses its lock.
        begin_writing="SET LOCAL lock_timeout = '30s'; SET LOCAL idle_in_transaction_session_timeout = '20s'",
        begin_migrating="SELECT pg_advisory_xact_lock(hashtext('scenewise migrations'))",
        # If the URL sets a name of its own, the versions cannot be told apart.
        other_versions=sa.text(
            "SELECT current_setting('application_name') <> :name OR EXISTS (SELECT FROM pg_stat_activity "
            "WHERE datname = current_database() AND application_name ~ '^scenewise( |$)' "
            "AND application_name <> :name)"
        ).bindparams(name=name),
    )
