"""Rows go straight to the driver, since building them into statements costs more than storing them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from operator import itemgetter
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from scenewise.storage.sql.column_types import VECTOR, sent_vector

_Encoder = Callable[[Any], object]
_WIRE_TYPES = {bool: "bool", float: "float8", str: "text", bytes: "bytea"}


def insert_rows(connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Every row has the same two or more columns. PostgreSQL gets them by a binary COPY."""
    if not rows:
        return
    names, is_postgresql = tuple(rows[0]), connection.dialect.name == "postgresql"
    values: list[Any] = list(map(itemgetter(*names), rows))
    if encoders := _encoders(table, names, is_postgresql):
        values = [tuple(_encoded(list(row), encoders)) for row in values]
    target = f"{table.name} ({', '.join(names)})"
    if not is_postgresql:
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({', '.join('?' * len(names))})", values)
        return
    driver: Any = connection.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
            copy.set_types(_wire_types(table, names))
            for row in values:
                copy.write_row(row)
    except driver.Error as error:
        if driver.closed:
            connection.invalidate(error)
        raise sa.exc.DBAPIError(None, None, error, connection_invalidated=driver.closed) from error


def _encoded(row: list[Any], encoders: dict[int, _Encoder]) -> list[Any]:
    for place, encode in encoders.items():
        if row[place] is not None:
            row[place] = encode(row[place])
    return row


@cache
def _encoders(table: sa.Table, names: tuple[str, ...], is_postgresql: bool) -> dict[int, _Encoder]:
    encoders: dict[int, _Encoder] = {}
    for place, name in enumerate(names):
        if isinstance(kind := table.c[name].type, sa.JSON):
            encoders[place] = to_json if is_postgresql else lambda value: to_json(value).decode()
        elif kind is VECTOR and is_postgresql:
            encoders[place] = sent_vector
    return encoders


@cache
def _wire_types(table: sa.Table, names: tuple[str, ...]) -> list[str]:
    def wire_type(kind: sa.types.TypeEngine) -> str:
        if isinstance(kind, sa.Integer):
            return "int8" if isinstance(kind, sa.BigInteger) else "int4"
        return "bytea" if isinstance(kind, sa.JSON) else _WIRE_TYPES[kind.python_type]

    return [wire_type(table.c[name].type) for name in names]
