"""The web page is served at /, the API's reference at /docs, and the files that both load at /static."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from starlette.staticfiles import StaticFiles

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob: data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# Files are revalidated at each load, so that an upgrade never mixes old and new modules.
_HEADERS = {"Cache-Control": "no-cache", "X-Content-Type-Options": "nosniff"}
_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}


def add_pages(app: FastAPI) -> None:
    # Requiring trusted types makes the browser itself refuse to read any string as HTML.
    strict = f"{_POLICY}; require-trusted-types-for 'script'"
    app.add_api_route("/", _document("index.html", strict), name="page", include_in_schema=False)
    app.add_api_route("/docs", _document("docs.html", _POLICY), name="docs", include_in_schema=False)
    folders: list[str | tuple[str, str]] = [("scenewise", "web/static"), ("fastapi_swagger", "resources")]
    app.mount("/static", _Assets(packages=folders), name="static")


class _Assets(StaticFiles):
    def file_response(self, full_path: str | os.PathLike[str], *arguments: Any, **options: Any) -> Response:
        response = super().file_response(full_path, *arguments, **options)
        if response.status_code == 200:
            # A FileResponse goes to a thread three times, which for these small files takes most of the time.
            response = Response(Path(full_path).read_bytes(), headers={"ETag": response.headers["ETag"]})
        response.headers.update(_HEADERS)
        # Python guesses types from the system's tables, and on Windows those may call a script plain text.
        response.headers["Content-Type"] = _TYPES.get(Path(full_path).suffix, "application/octet-stream")
        return response


def _document(name: str, policy: str) -> Callable[[], FileResponse]:
    headers = _HEADERS | {"Content-Security-Policy": policy}
    return lambda: FileResponse(Path(__file__).with_name(name), media_type="text/html", headers=headers)
