"""Every call to object storage is made here. Credentials and the endpoint come from AWS's own variables.

No message quotes the client's or the server's, since those may hold the endpoint or an access key.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

from scenewise.errors import BucketRefused, BucketUnavailable, StartupError

_URL = re.compile(r"s3://([\w.-]+)(?:/(.*))?", re.ASCII | re.DOTALL)
_TRIES = 3
MAX_DELETIONS = 1000
"""S3 takes this many keys in one request."""

_CHECK_KEYS = "The credentials are wrong. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
_CAUSES = {
    "AccessDenied": "The credentials do not allow it.",
    "ExpiredToken": "The credentials have expired.",
    "InvalidAccessKeyId": _CHECK_KEYS,
    "InvalidObjectState": "It is archived. Restore it first.",
    "NoCredentialsError": "There are no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    "NoSuchBucket": "There is no such bucket. Check its name and AWS_ENDPOINT_URL.",
    "NoSuchKey": "It is not there.",
    "PreconditionFailed": "It changed after it was listed.",
    "SSLError": "The endpoint's certificate is not trusted. Check AWS_ENDPOINT_URL and AWS_CA_BUNDLE.",
    "SignatureDoesNotMatch": _CHECK_KEYS,
}


class Listed(NamedTuple):
    key: str
    size: int
    etag: str
    modified: datetime


def split_url(url: str) -> tuple[str, str]:
    """Return the bucket's name and the key, which is taken as it is written."""
    if not (found := _URL.fullmatch(url)):
        raise StartupError("Write a bucket as s3://BUCKET or s3://BUCKET/PREFIX, with no host or password.")
    return found[1], found[2] or ""


def cause_of(s3_code: str) -> str:
    return _CAUSES.get(s3_code, f"The request failed ({s3_code}). Check the AWS_* variables.")


class Bucket:
    """A method raises BucketUnavailable if the endpoint does not work, and BucketRefused if it says no."""

    def __init__(self, name: str) -> None:
        self.name, self._lock = name, Lock()
        self._client: Any = None

    def objects(self, prefix: str) -> Iterator[Listed]:
        with self._calling("list", prefix) as client:
            for page in client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix):
                for one in page.get("Contents", ()):
                    yield Listed(one["Key"], one["Size"], one.get("ETag", "").strip('"'), one["LastModified"])

    def has_any(self, prefix: str) -> bool:
        with self._calling("list", prefix) as client:
            page = client.list_objects_v2(Bucket=self.name, Prefix=prefix, MaxKeys=1)
        return bool(page.get("Contents") or page.get("IsTruncated"))

    def get(self, key: str, etag: str = "") -> bytes:
        """The client repeats a request that fails, but not one whose body breaks off."""
        condition = {"IfMatch": f'"{etag}"'} if etag else {}
        with self._calling("read", key) as client:
            from botocore.exceptions import BotoCoreError

            tries = _TRIES
            while True:
                body = client.get_object(Bucket=self.name, Key=key, **condition)["Body"]
                try:
                    return body.read()
                except BotoCoreError:
                    if not (tries := tries - 1):
                        raise

    def put(self, key: str, data: bytes) -> None:
        with self._calling("write", key) as client:
            client.put_object(Bucket=self.name, Key=key, Body=data)

    def delete(self, keys: Sequence[str]) -> None:
        """A key that is not there counts as deleted."""
        with self._calling("delete from", "") as client:
            wanted = {"Objects": [{"Key": key} for key in keys], "Quiet": True}
            for failure in client.delete_objects(Bucket=self.name, Delete=wanted).get("Errors", ()):
                raise self._refusal("delete", failure["Key"], failure["Code"])

    @contextmanager
    def _calling(self, action: str, key: str) -> Iterator[Any]:
        client = self._connected()
        from botocore import exceptions, parsers

        try:
            yield client
        except (exceptions.BotoCoreError, exceptions.ClientError, parsers.ResponseParserError) as error:
            reply = error.response if isinstance(error, exceptions.ClientError) else {}
            code = reply.get("Error", {}).get("Code") or type(error).__name__
            status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            broken = exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError
            if code not in _CAUSES and (isinstance(error, broken) or status >= 500 or status == 429):
                raise BucketUnavailable(
                    f"Cannot {action} s3://{self.name}/{key}. The endpoint is down or busy ({code})."
                ) from None
            raise self._refusal(action, key, code) from None

    def _refusal(self, action: str, key: str, code: str) -> BucketRefused:
        return BucketRefused(f"Cannot {action} s3://{self.name}/{key}. {cause_of(code)}", s3_code=code)

    def _connected(self) -> Any:
        with self._lock:
            self._client = self._client or _new_client()
        return self._client


@cache
def _service_models() -> Any:
    """Reading these takes most of the time that making a client does."""
    from botocore.loaders import create_loader

    return create_loader()


def _new_client() -> Any:
    try:
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError
        from botocore.session import Session
    except ImportError as error:
        raise StartupError('Buckets need the extra `s3`. Run `pip install ".[s3]"`.') from error
    # Each thread keeps a connection. A pool that overflowed would log the endpoint.
    config = Config(
        connect_timeout=5, read_timeout=20, retries={"mode": "standard"}, max_pool_connections=256
    )
    try:
        (session := Session()).register_component("data_loader", _service_models())
        return session.create_client("s3", config=config)
    except (BotoCoreError, ClientError, ValueError) as error:
        raise StartupError(
            f"AWS's settings cannot be used ({type(error).__name__}). Check AWS_PROFILE and the two keys, "
            "and write AWS_ENDPOINT_URL as https://HOST:PORT."
        ) from None
