"""With --preview-url, previews and the copies of uploads are objects in a bucket, and their rows name them.

A name is random and is used once, so an object never changes and belongs to one row.
"""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from scenewise.errors import BucketRefused
from scenewise.storage.bucket import Bucket, split_url

Stored = bytes | str
"""A row holds the bytes themselves, or the name of their object."""

_AT_ONCE = 32


class Objects:
    def __init__(self, url: str | None) -> None:
        name, prefix = split_url(url) if url else ("", "")
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        self.url = url and f"s3://{name}/{self._prefix}".removesuffix("/")
        self._own_bucket, self._threads = Bucket(name), ThreadPoolExecutor(_AT_ONCE, "objects")

    def load(self, stored: Stored) -> bytes:
        """An object that is gone is empty, like any lost preview."""
        if not isinstance(stored, str):
            return stored
        try:
            return self._bucket.get(self._prefix + stored)
        except BucketRefused as error:
            if error.s3_code != "NoSuchKey":
                raise
        return b""

    def start_loading(self, stored: Stored) -> Future[bytes]:
        """A bucket that has stalled then holds up no thread but these."""
        return self._threads.submit(self.load, stored)

    def load_all(self, stored: Iterable[Stored]) -> list[bytes]:
        return list((self._threads.map if self.url else map)(self.load, stored))

    def save_all(self, by_name: Mapping[str, bytes]) -> None:
        list(self._threads.map(self._bucket.put, (self._prefix + name for name in by_name), by_name.values()))

    def erase(self, names: Sequence[str]) -> None:
        self._bucket.delete([self._prefix + name for name in names])

    @property
    def _bucket(self) -> Bucket:
        if not self.url:
            raise BucketRefused("The preview is in a bucket. Start this process with --preview-url.")
        return self._own_bucket
