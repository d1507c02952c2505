"""The caller's key or origin is checked before any of the body is read."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from scenewise.api.cookies import cookie_name, cookie_value
from scenewise.api.errors import error_response
from scenewise.errors import Forbidden, ServiceError, Unauthorized
from scenewise.settings import ApiKey, ServerSettings

_OPEN_PATH = re.compile(r"/(|healthz|readyz|docs|openapi\.json|static/.*)")
_PICTURE_PATH = re.compile(r"/v1/collections/[^/]+/(previews|originals)/.+")
_OTHER_SITES = ("cross-site", "same-site")


class AccessCheck:
    """If keys are set, a request needs one. If none is set, only the allowed sites' pages may send one."""

    def __init__(self, app: ASGIApp, settings: ServerSettings) -> None:
        self._app = app
        self._keys = settings.api_keys
        self._hosts = {host.lower() for host in ("localhost", settings.host, *settings.allowed_hosts)}
        self._origins = settings.allowed_origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if scope["type"] == "http" and not _OPEN_PATH.fullmatch(scope["path"]):
            try:
                if not self._keys:
                    self._check_site(Headers(scope=scope))
                elif (scope["method"], scope["path"]) != ("DELETE", "/v1/cookie"):
                    key = scope.setdefault("state", {})["key"] = self._key(Request(scope))
                    _check_rights(key, scope["method"], scope["path"])
            except ServiceError as error:
                app = error_response(error)
        await app(scope, receive, send)

    def _key(self, request: Request) -> ApiKey:
        if "authorization" not in request.headers and (key := self._key_of_cookie(request)):
            return key
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        offered = given.strip().encode("latin-1")
        for key in self._keys:
            if scheme.lower() == "bearer" and hmac.compare_digest(offered, key.secret.encode()):
                return key
        raise Unauthorized("The API key is missing or wrong. Send it as 'Authorization: Bearer KEY'.")

    def _key_of_cookie(self, request: Request) -> ApiKey | None:
        """SameSite does not keep the cookie from pages on another port or subdomain, so this does."""
        is_picture = request.method == "GET" and _PICTURE_PATH.fullmatch(request.scope["path"])
        if not is_picture or request.headers.get("sec-fetch-site") in _OTHER_SITES:
            return None
        offered = request.cookies.get(cookie_name(request), "").encode()
        return next(
            (key for key in self._keys if hmac.compare_digest(offered, cookie_value(key).encode())), None
        )

    def _check_site(self, headers: Headers) -> None:
        host = headers.get("host", "").lower()
        name = re.sub(r":\d+$", "", host)
        # Another site can point its own name at this machine, but cannot pose as an address.
        if not (name in self._hosts or "*" in self._hosts or _is_address(name)):
            raise Forbidden(
                f"This server has no API key and does not answer to the name '{name}'. "
                "Add the name to SCENEWISE_ALLOWED_HOSTS, or set SCENEWISE_API_KEYS."
            )
        if headers.get("origin") in self._origins:
            return
        foreign = "origin" in headers and headers["origin"].lower().partition("://")[2] != host
        # A picture embedded in another site's page is requested with no Origin.
        if foreign or headers.get("sec-fetch-site") in _OTHER_SITES:
            raise Forbidden(
                "This server has no API key, so it refuses requests from other sites' pages, "
                "unless SCENEWISE_ALLOWED_ORIGINS names the site."
            )


def _check_rights(key: ApiKey, method: str, path: str) -> None:
    match path.split("/")[1:]:
        case ["v1", "collections", name, *rest]:
            if not key.covers(name):
                raise Forbidden("This API key is limited to other collections.", "name")
            if not (key.writes or method == "GET" or rest == ["search"]):
                raise Forbidden("This API key may only read.")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name.strip("[]"))
    except ValueError:
        return False
    return True
