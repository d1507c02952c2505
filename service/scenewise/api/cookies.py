"""A browser sends no key when it follows a link or loads an <img>, so a cookie stands in for the key there.

The cookie is a digest of the key, so it lapses with the key, and every replica knows it.
"""

import hmac
import re

from starlette.requests import HTTPConnection

from scenewise.settings import ApiKey


def cookie_name(request: HTTPConnection) -> str:
    """Browsers share cookies between the ports of a host, on which other servers may run."""
    port = re.search(r":([0-9]+)$", request.headers.get("host", ""))
    return f"scenewise-{port[1]}" if port else "scenewise"


def cookie_value(key: ApiKey) -> str:
    return hmac.new(key.secret.encode(), b"scenewise pictures", "sha256").hexdigest()
