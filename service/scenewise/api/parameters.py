"""A parameter that a route does not know is refused. Ignoring `filters` for `filter` would drop a filter."""

import difflib
from collections.abc import Collection, Iterable
from typing import NamedTuple

from fastapi import Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.params import Header, Path
from fastapi.routing import APIRoute
from pydantic import BaseModel, model_validator

from scenewise.errors import InvalidRequest


class _Names(NamedTuple):
    known: frozenset[str]
    repeatable: frozenset[str]


_NAMES: dict[object, _Names] = {}


class StrictBody(BaseModel, extra="forbid"):
    """A JSON object whose first unknown field is refused as an unknown parameter is."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: object) -> object:
        if isinstance(given, dict):
            refuse_unknown(given, [field.alias or name for name, field in cls.model_fields.items()])
        return given


async def check_query(request: Request) -> None:
    """Every route of the API depends on this."""
    if request.scope["query_string"]:
        asked, names = request.query_params, _names_of(request)
        refuse_unknown(asked, names.known - {"image"})
        for name in asked.keys() - names.repeatable:
            refuse_repeated(name, asked.getlist(name))


def check_form(request: Request, given: Iterable[str]) -> None:
    refuse_unknown(given, _names_of(request).known)


def refuse_unknown(given: Iterable[str], known: Collection[str]) -> None:
    for name in (name[:40] for name in given if name not in known):
        listed = f"The known ones are {', '.join(sorted(known))}." if known else "This route takes none."
        nearest = difflib.get_close_matches(name.lower(), known, n=1)
        advice = f"Did you mean '{nearest[0]}'?" if nearest else listed
        raise InvalidRequest(
            f"There is no parameter {name!r}. {advice}", name.encode(errors="replace").decode()
        )


def refuse_repeated(name: str, values: Collection[object]) -> None:
    if len(values) > 1:
        raise InvalidRequest(f"The request has more than one '{name}'. Send one.", name)


def _names_of(request: Request) -> _Names:
    """A route takes what its OpenAPI description lists. Its query string and its form share those names."""
    route: APIRoute = request.scope["route"]
    if route.endpoint not in _NAMES:
        extra = route.openapi_extra or {}
        form = extra.get("requestBody", {}).get("content", {}).get("multipart/form-data")
        fields = form["schema"]["properties"] if form else {}
        declared = [
            one.alias
            for one in get_flat_params(route.dependant)
            if not isinstance(one.field_info, Path | Header)
        ]
        _NAMES[route.endpoint] = _Names(
            frozenset([*declared, *fields, *(one["name"] for one in extra.get("parameters", []))]),
            frozenset(name for name, field in fields.items() if field.get("type") == "array"),
        )
    return _NAMES[route.endpoint]
