"""The care of SQLite's files, so that deleted data leaves them and a full disk cannot prevent deleting."""

import logging
import os
import shutil
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

logger = logging.getLogger(__name__)

_RESERVE_BYTES = 4_000_000
"""This is room to move a full write-ahead log into the database, and then to delete a few photos."""
_QUICK_REWRITE_BYTES = 100_000_000


class SqliteFiles:
    LOG_SECONDS: float = 5
    """The write-ahead log holds old copies of pages, so it is emptied this long after a write."""

    def __init__(self, path: Path) -> None:
        self._path, self._reserve = path.absolute(), Path(f"{path}-reserve").absolute()
        self._lock, self._keeps_reserve = threading.Lock(), False
        self._timer: threading.Timer | None = None

    def take_charge(self) -> None:
        """A server calls this as it starts."""
        self._keeps_reserve = True
        self.shrink(may_take_long=True)

    def after_write(self) -> None:
        with self._lock:
            if not self._timer:
                self._timer = threading.Timer(self.LOG_SECONDS, self._tidy)
                self._timer.daemon = True
                self._timer.start()

    def make_room(self) -> None:
        self._reserve.unlink(missing_ok=True)
        self._empty_log()

    def shrink(self, *, may_take_long: bool = False) -> None:
        """A new database shrinks by itself. One without `auto_vacuum` gains it by being rewritten, once."""
        try:
            with closing(self._connect(30)) as connection:
                shrinks, size, pages, free = (
                    connection.execute(f"PRAGMA {name}").fetchone()[0]
                    for name in ("auto_vacuum", "page_size", "page_count", "freelist_count")
                )
                kept = size * (pages - free)
                if not shrinks and free > pages / 4:
                    if (may_take_long or kept < _QUICK_REWRITE_BYTES) and self._free_bytes() > 2 * kept:
                        logger.info("Rewriting %s to return its free space.", self._path)
                        connection.executescript("PRAGMA auto_vacuum=FULL; VACUUM")
                    else:
                        logger.info("The database will shrink at a start with %.0f MB free.", 2 * kept / 1e6)
        except sqlite3.Error as error:
            logger.warning("The database could not be shrunk, so new photos will use its space: %s", error)
        self._tidy()

    def close(self) -> None:
        if self._stop_timer():
            self._empty_log()

    def _tidy(self) -> None:
        self._stop_timer()
        if not self._empty_log() and self._path.exists():
            self.after_write()
        with suppress(OSError):
            if self._keeps_reserve and not self._reserve.exists() and self._free_bytes() > 2 * _RESERVE_BYTES:
                self._reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # A file system may compress zeros.

    def _stop_timer(self) -> bool:
        with self._lock:
            timer, self._timer = self._timer, None
        if timer:
            timer.cancel()
        return timer is not None

    def _empty_log(self) -> bool:
        """This fails while an older snapshot is being read, as by an export. Writers wait only briefly."""
        with suppress(sqlite3.Error), closing(self._connect(0.1)) as connection:
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return False

    def _free_bytes(self) -> int:
        return shutil.disk_usage(self._path).free

    def _connect(self, timeout: float) -> sqlite3.Connection:
        return sqlite3.connect(f"{self._path.as_uri()}?mode=rw", timeout=timeout, uri=True)
