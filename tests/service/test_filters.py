"""The tree that a filter is parsed into, which is all that a store has to translate."""

import pytest

from scenewise.domain.filters import And, Exists, Not, OneOf, Or, Range, parse_filter, read_filter

DOG, CAT = OneOf("objects", ("dog",)), OneOf("objects", ("cat",))


@pytest.mark.parametrize(
    ("given", "tree"),
    [
        ({"objects": "dog"}, DOG),
        ({"objects": {"in": ["dog", "cat"]}}, OneOf("objects", ("dog", "cat"))),
        ({"objects": {"ne": "dog"}}, Not(DOG)),
        ({"taken": {"exists": False}}, Not(Exists("taken"))),
        ({"metadata.a": {"gt": 1, "lte": 2.5}}, Range("metadata.a", {"gt": 1, "lte": 2.5})),
        ({"objects": "dog", "not": {"objects": "cat"}}, And([DOG, Not(CAT)])),
        ({"or": [{"objects": "dog"}, {"objects": "cat"}]}, Or([DOG, CAT])),
    ],
)
def test_each_operator_becomes_one_of_six_kinds_of_node(given, tree):
    assert parse_filter(given).condition == tree


def test_an_empty_filter_sets_no_condition():
    assert [read_filter(text) for text in (None, "", "null", "{}")] == [None] * 4
