"""A Database locks the data folder, migrates the schema and runs transactions."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

import alembic.command
import alembic.config
import alembic.util
import filelock
import sqlalchemy as sa

from scenewise.errors import DiskFull, ServiceError, StartupError, Unavailable
from scenewise.settings import DatabaseSettings
from scenewise.storage.sql.backends import choose_backend, is_disk_full


class Database:
    def __init__(self, data_dir: Path, url: str | None = None, *, exclusive: bool = False) -> None:
        """With SQLite, one `exclusive` process at a time may use the folder. PostgreSQL needs no folder."""
        self._backend = choose_backend(data_dir, url)
        self.name = self._backend.name
        with ExitStack() as resources:
            try:
                if self._backend.engine.dialect.name == "sqlite":
                    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
                    if exclusive:
                        lock = filelock.FileLock(data_dir / "lock", timeout=0, thread_local=False)
                        resources.enter_context(lock)
                resources.callback(self._backend.engine.dispose)
                self._migrate()
            except filelock.Timeout as error:
                raise StartupError(
                    f"Another scenewise is using {data_dir}. Stop that server, or change --data-dir."
                ) from error
            except alembic.util.CommandError as error:
                raise StartupError(
                    f"{self.name} was written by a newer scenewise and is left untouched. Upgrade scenewise."
                ) from error
            except (OSError, ServiceError) as error:
                cause = getattr(error.__cause__, "orig", error)
                raise StartupError(f"Cannot open {self.name}: {cause}") from error
            self._resources = resources.pop_all()

    @staticmethod
    def of(settings: DatabaseSettings, *, exclusive: bool = False) -> "Database":
        return Database(settings.data_dir, settings.database_url, exclusive=exclusive)

    def reading(self) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction in which every statement sees the same snapshot."""
        return self._transaction(self._backend.begin_reading)

    def writing(self) -> AbstractContextManager[sa.Connection]:
        """Begin a transaction whose changes are on disk when the block ends."""
        return self._transaction(self._backend.begin_writing)

    def close(self) -> None:
        self._resources.close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sa.Connection]:
        try:
            with self._backend.engine.begin() as connection:
                connection.exec_driver_sql(begin)
                yield connection
        except sa.exc.TimeoutError as error:
            raise Unavailable("Every connection to the database is busy. Try again in a moment.") from error
        except sa.exc.DBAPIError as error:
            if is_disk_full(error.orig):
                raise DiskFull("The disk that holds the database is full. Free some space.") from error
            if error.connection_invalidated or str(error.orig).startswith("connection"):
                # The driver's message names the host and the user, which are not for a client to see.
                raise Unavailable("The database cannot be reached. Try again in a moment.") from error
            cause = str(error.orig).partition("\n")[0]
            raise Unavailable(f"The database failed: {cause}.") from error

    def _migrate(self) -> None:
        config = alembic.config.Config()
        config.set_main_option("script_location", "scenewise.storage.sql:migrations")
        with self._transaction(self._backend.begin_migrating) as connection:
            config.attributes["connection"] = connection
            alembic.command.upgrade(config, "head")
