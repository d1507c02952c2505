"""The column types that differ between SQLite and PostgreSQL."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic_core import to_json

STORED_AS = "<f2"


def pack_vector(vector: NDArray[np.floating]) -> bytes:
    return vector.astype(STORED_AS).tobytes()


def unpack_vector(stored: bytes) -> NDArray[np.float32]:
    return np.frombuffer(stored, STORED_AS).astype(np.float32)


def unpack_unit_vector(stored: bytes) -> NDArray[np.float32]:
    """Raise a ValueError unless the index could hold the vector."""
    vector = unpack_vector(stored)
    if len(vector) % 4 or not 0.99 < np.linalg.norm(vector) < 1.01:
        raise ValueError("its vector is not a unit vector of float16")
    return vector


def vector_literal(vector: NDArray[np.floating]) -> str:
    return to_json(vector.tolist()).decode()


def sent_vector(stored: bytes) -> bytes:
    """Return pgvector's binary form: the size, two bytes that are unused, and big-endian half floats."""
    return (len(stored) // 2).to_bytes(2) + bytes(2) + np.frombuffer(stored, STORED_AS).byteswap().tobytes()


class _HalfVector(sa.types.UserDefinedType[bytes]):
    """This is pgvector's `halfvec`. Python reads and writes it as the same bytes that SQLite holds."""

    cache_ok = True

    def get_col_spec(self, **_: object) -> str:
        return "halfvec"

    def bind_processor(self, dialect: sa.Dialect) -> Callable[[Any], str]:
        return lambda stored: vector_literal(np.frombuffer(stored, STORED_AS))

    def column_expression(self, colexpr: sa.ColumnElement[bytes]) -> sa.ColumnElement[bytes]:
        return sa.func.halfvec_send(colexpr, type_=self)

    def result_processor(self, dialect: sa.Dialect, coltype: object) -> Callable[[Any], bytes]:
        return lambda sent: np.frombuffer(sent, ">f2", offset=4).astype(STORED_AS).tobytes()


VECTOR = sa.LargeBinary().with_variant(_HalfVector(), "postgresql")
KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
CODE_POINT_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
"""This type sorts alike in both databases, whatever the server's locale."""
