"""A Database locks the data folder, migrates the schema and runs transactions."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import filelock
import sqlalchemy as sa

from scenewise.errors import (
    DatabaseBusy,
    DatabaseDamaged,
    DiskFull,
    Raced,
    ServiceError,
    StartupError,
    Unavailable,
)
from scenewise.settings import DatabaseSettings
from scenewise.storage.objects import Objects
from scenewise.storage.sql import object_rows
from scenewise.storage.sql.backends import choose_backend, is_damage, is_disk_full, is_lock_timeout, is_race
from scenewise.storage.sql.migrating import NewerSchema, migrate
from scenewise.storage.sql.schema import tables

logger = logging.getLogger(__name__)
Result = TypeVar("Result")
_SECONDS_BETWEEN_LOGS = _SECONDS_BETWEEN_CHECKS = 10
_HAS_FIRST_RELEASE = sa.text(
    "SELECT EXISTS (SELECT FROM pg_stat_activity "
    "WHERE datname = current_database() AND application_name = 'scenewise')"
)


class Database:
    def __init__(
        self,
        data_dir: Path,
        url: str | None = None,
        *,
        exclusive: bool = False,
        rescuing: bool = False,
        preview_url: str | None = None,
    ) -> None:
        """With SQLite, one `exclusive` process at a time may use the folder. PostgreSQL needs no folder.

        For `rescuing`, the database is opened even if damage or a full disk keeps it at an older schema.
        """
        self._backend, self.objects = choose_backend(data_dir, url), Objects(preview_url)
        self.written = threading.Event()
        """This is set after each commit of a write."""
        self.name, self.has_many_writers = self._backend.name, self._backend.files is None
        self._is_shareable, self._next_check = False, 0.0
        self._quiet_until = math.inf  # A failure to open is reported once, by the command.
        with ExitStack() as resources:
            try:
                if self._backend.engine.dialect.name == "sqlite":
                    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
                    if exclusive:
                        lock = filelock.FileLock(data_dir / "lock", timeout=0, thread_local=False)
                        resources.enter_context(lock)
                resources.callback(self._backend.engine.dispose)
                with suppress(*(DatabaseDamaged, DiskFull, ValueError) if rescuing else ()):
                    self._migrate()
                    with suppress(DatabaseDamaged):  # The other tables can still be served.
                        self._check_objects()
            except filelock.Timeout as error:
                raise StartupError(
                    f"Another scenewise is using {data_dir}. Stop that server, or change --data-dir."
                ) from error
            except NewerSchema as error:
                raise StartupError(
                    f"{self.name} was written by a newer scenewise and is left untouched. Upgrade scenewise."
                ) from error
            except DatabaseDamaged as error:
                raise StartupError(f"Cannot open {self.name}. {error}") from error
            except (OSError, ServiceError) as error:
                cause = getattr(error.__cause__, "orig", error)
                raise StartupError(f"Cannot open {self.name}: {cause}") from error
            if files := self._backend.files:
                resources.callback(files.close)
                if exclusive:
                    files.take_charge()
            self._resources, self._quiet_until = resources.pop_all(), 0

    @staticmethod
    def of(settings: DatabaseSettings, **options: bool) -> "Database":
        return Database(settings.data_dir, settings.database_url, preview_url=settings.preview_url, **options)

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction in which every statement sees the same snapshot."""
        return self._transaction(self._backend.begin_reading)

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Begin a transaction whose changes are on disk when the block ends."""
        with self._transaction(self._backend.begin_writing) as connection:
            yield connection
        if self._backend.files:
            self._backend.files.after_write()
        self.written.set()

    def deleting(self, change: Callable[[], Result]) -> Result:
        """Run a change that deletes data. Even that needs some disk, so on a full one it gets the reserve."""
        if self._backend.files:
            with suppress(DiskFull):
                return change()
            self._backend.files.make_room()
        return change()

    def return_space(self) -> None:
        """Hand the space of deleted rows back to the file system, as far as that blocks nobody for long."""
        if self._backend.files:
            return self._backend.files.shrink()
        with self._explained(), self._backend.engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT")
            connection.exec_driver_sql(f"VACUUM (SKIP_LOCKED) {', '.join(tables.tables)}")

    def may_have_other_versions(self) -> bool:
        """Tell whether a replica of another version may be using the database, as in a rolling upgrade."""
        if self._backend.other_versions is None:
            return False
        with self.reading() as connection:
            return connection.execute(self._backend.other_versions).scalar_one()

    def allows_shared_writes(self) -> bool:
        """A replica of version 0.1.0 would miss photos that commit out of order, so writers take turns."""
        if self.has_many_writers and time.monotonic() >= self._next_check:
            with self.reading() as connection:
                self._is_shareable = not connection.execute(_HAS_FIRST_RELEASE).scalar_one()
            self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
        return self._is_shareable

    def before_closing(self, callback: Callable[[], None]) -> None:
        self._resources.callback(callback)

    def close(self) -> None:
        self._resources.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        with self._explained(), self._backend.engine.begin() as connection:
            connection.exec_driver_sql(begin)
            yield connection

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.TimeoutError as error:
            raise DatabaseBusy("Every connection to the database is busy. Try again in a moment.") from error
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0][:200]
            if time.monotonic() > self._quiet_until and not is_race(error.orig):
                self._quiet_until = time.monotonic() + _SECONDS_BETWEEN_LOGS
                logger.error("%s failed: %s", self.name, cause)
            raise _for_a_client(error, cause) from error

    def _check_objects(self) -> None:
        """Elsewhere, every preview would seem lost. Another place is accepted only if it has the newest."""
        with self.reading() as connection:
            if (recorded := object_rows.recorded_url(connection)) in (None, self.objects.url):
                return
            name = object_rows.newest_name(connection)
        if name and not (self.objects.url and self.objects.load(name)):
            raise StartupError(f"Its previews are in {recorded}. Set SCENEWISE_PREVIEW_URL to that.")
        with self.writing() as connection:
            object_rows.record_url(connection, self.objects.url)

    def _migrate(self) -> None:
        with self._transaction(self._backend.begin_migrating) as connection:
            migrate(connection)


def _for_a_client(error: sa.exc.DBAPIError, cause: str) -> ServiceError:
    if is_disk_full(error.orig):
        return DiskFull("The disk that holds the database is full. Free some space.")
    if is_damage(error.orig):
        return DatabaseDamaged(
            "The database is damaged. `scenewise export` saves all that can still be read, "
            "and `scenewise import` puts it into a new database."
        )
    if error.connection_invalidated or cause.startswith("connection"):
        # The driver's message names the host and the user, which are not for a client to see.
        return DatabaseBusy("The database cannot be reached. Try again in a moment.")
    kind = Raced if is_race(error.orig) else DatabaseBusy if is_lock_timeout(error.orig) else Unavailable
    return kind(f"The database failed: {cause}.")
