"""A command's settings become its flags here."""

from collections.abc import Callable, Collection
from functools import wraps
from inspect import get_annotations
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from scenewise.settings import Settings

Command = Callable[..., None]


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_settings(kind: type[Settings], only: Collection[str] | None = None) -> Callable[[Command], Command]:
    """Give a command a flag for each setting, and pass it the checked settings as its first argument."""
    own_first = [name for base in kind.__mro__ for name in get_annotations(base) if name in kind.model_fields]
    names = list(only or own_first)

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**flags: Any) -> None:
            given = {name: value for name in names if (value := flags.pop(name, None)) is not None}
            command(_load(kind, given), **flags)

        for name in reversed(names):
            if kind.model_fields[name].description:
                _option(name, kind.model_fields[name])(run)
        return run

    return decorate


def _option(name: str, field: FieldInfo) -> Callable[[Command], Command]:
    """The flag passes on its text, or None if it is not given. The settings convert and check the text."""
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    metavar, is_flag = "|".join(choices) or name.split("_")[-1].upper(), field.annotation is bool
    described = f"{field.description} (default: {field.default})" if field.default else field.description
    return click.option(flag_of(name), is_flag=is_flag, default=None, metavar=metavar, help=described)


def _load(kind: type[Settings], given: dict[str, Any]) -> Settings:
    try:
        return kind(**given)
    except ValidationError as error:
        fault = error.errors()[0]  # The value is not quoted, since it may be a key or a password.
        name = str(fault["loc"][0])
        source = flag_of(name) if name in given else f"SCENEWISE_{name.upper()}"
        raise click.UsageError(f"{source}: {fault['msg'].removeprefix('Value error, ')}") from None
