"""Routes that tell callers what their key may do, and let a browser open pictures with it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from scenewise.api.cookies import cookie_name, cookie_value
from scenewise.api.dependencies import CallersKey

router = APIRouter(tags=["keys"])
_LONGEST_COOKIE = 400 * 86400
"""Browsers keep no cookie for more seconds than this."""


class KeyRights(BaseModel):
    required: bool = Field(description="If this is false, the server has no keys.")
    writes: bool
    collections: list[str] | None = Field(description="Null stands for all collections.")


@router.get("/key")
async def get_key(key: CallersKey) -> KeyRights:
    """Returns what the caller's key may do. It answers while the models are loading."""
    covered = None if key.collections is None else sorted(key.collections)
    return KeyRights(required=bool(key.secret), writes=key.writes, collections=covered)


@router.put("/cookie", status_code=204)
async def set_cookie(
    request: Request,
    response: Response,
    key: CallersKey,
    remember: Annotated[bool, Query(description="The cookie outlasts the browser's session.")] = False,
) -> None:
    """Sets a cookie that opens the previews and originals that the key covers, and nothing else."""
    if key.secret:
        # With no path, the browser takes this route's folder, which is right behind a proxy's prefix too.
        response.set_cookie(
            cookie_name(request),
            cookie_value(key),
            max_age=_LONGEST_COOKIE if remember else None,
            path=None,
            secure=request.url.scheme == "https",
            httponly=True,
            samesite="strict",
        )


@router.delete("/cookie", status_code=204)
async def delete_cookie(request: Request, response: Response) -> None:
    """Removes the cookie. This needs no key."""
    response.set_cookie(cookie_name(request), max_age=0, path=None, httponly=True, samesite="strict")
