"""Filters and paging, on SQLite and on PostgreSQL."""

import operator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stored_photos import MODEL, SHARING_A_STORE, found, listed, new, vector

from scenewise.domain.details import Place
from scenewise.domain.filters import MAX_CLAUSES, MAX_DEPTH, parse_filter
from scenewise.domain.queries import Query, SearchOptions
from scenewise.errors import InvalidRequest
from scenewise.storage.sql import listing, vocabulary
from scenewise.storage.sql.database import Database
from scenewise.storage.sql.photo_rows import open_photos
from scenewise.storage.sql.postings import EVERY_KEY
from scenewise.storage.sql.selecting import keys_passing
from scenewise.storage.store import Store

VALUES = [None, True, False, 0, -0.0, 1, 1.0, -2.5, 2020, 2**53, 2**53 + 1, 1e300, -(10**40)]
VALUES += ["", "1", "a", "a\0", "ab", "é", "' OR 1=1 --", "%", "x" * 3000]
KEYS = ["a", "b", "\"') OR 1=1; --"]
COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}

values = st.sampled_from(VALUES)
ranges = st.sampled_from([(int, float), (str,)]).flatmap(
    lambda kinds: st.dictionaries(
        st.sampled_from(list(COMPARISONS)),
        st.sampled_from([value for value in VALUES if type(value) in kinds]),
        min_size=1,
        max_size=2,
    )
)
conditions = st.one_of(
    values,
    ranges,
    st.fixed_dictionaries({"ne": values}),
    st.fixed_dictionaries({"in": st.lists(values, max_size=4)}),
    st.fixed_dictionaries({"exists": st.booleans()}),
)
filters = st.recursive(
    st.dictionaries(st.sampled_from([f"metadata.{key}" for key in KEYS]), conditions, min_size=1, max_size=2),
    lambda inner: (
        st.fixed_dictionaries({"not": inner})
        | st.dictionaries(st.sampled_from(["and", "or"]), st.lists(inner, min_size=1, max_size=3), min_size=1)
    ),
    max_leaves=4,
)


def matches(conditions, metadata):
    """The filter language, written plainly."""

    def kind(value):
        return float if type(value) is int else type(value)

    def holds(name, test):
        if name == "not":
            return not matches(test, metadata)
        if name in ("and", "or"):
            return (all if name == "and" else any)(matches(part, metadata) for part in test)
        held = metadata.get(name.removeprefix("metadata."), [])
        held = held if isinstance(held, list) else [held]
        match test:
            case {"exists": wanted}:
                return bool(held) == wanted
            case {"ne": value}:
                return not holds(name, value)
            case {"in": options}:
                return any(holds(name, option) for option in options)
            case dict():
                return any(
                    all(kind(one) == kind(end) and COMPARISONS[how](one, end) for how, end in test.items())
                    for one in held
                )
        return any(kind(one) == kind(test) and one == test for one in held)

    return all(holds(*clause) for clause in conditions.items())


def test_any_filter_selects_what_a_plain_reading_of_it_would(open_replica):
    store = open_replica()
    random = np.random.default_rng(0)

    def some_value():
        return [VALUES[n] for n in random.integers(len(VALUES), size=random.integers(3))]

    held = [{"a": value, "b": some_value(), KEYS[2]: some_value()} for value in VALUES * 2] + [{}]
    store.put("c", MODEL, [new(n, n, metadata=metadata) for n, metadata in enumerate(held)])
    store.put("other", MODEL, [new(f"other {n}", metadata=metadata) for n, metadata in enumerate(held)])
    ranked = found(store, 0, 100)

    @settings(SHARING_A_STORE, max_examples=120)
    @given(filters)
    def check(conditions):
        expected = [name for name in ranked if matches(conditions, held[int(name)])]
        assert [photo.id for photo in listed(store, conditions)] == sorted(expected)
        assert store.page("c", "id", 1, only=parse_filter(conditions)).count == len(expected)
        with open_photos(store.database, "c") as rows:
            some = list(rows.execute(EVERY_KEY.order_by("key")).scalars())
            passing = keys_passing(rows, parse_filter(conditions).condition, some[1:])
        assert {str(some.index(key)) for key in passing} == set(expected) - {"0"}
        hits = store.search("c", MODEL, Query(vector(0), SearchOptions(5, filter=parse_filter(conditions))))
        assert [hit.id for hit in hits.results] == expected[:5]

    check()


def test_filters_reach_objects_and_nested_keys(store):
    store.put("c", MODEL, [new("a", metadata={"exif": {"iso": 400}}), new("b", objects=(), relations=())])
    for conditions in ({"objects": "horse"}, {"metadata.exif.iso": {"gt": 100}}):
        assert [photo.id for photo in listed(store, conditions)] == ["a"]
    assert listed(store, {"and": [{"objects": "horse"}, {"objects": "dog"}]}) == []


def test_the_largest_filters_work_and_larger_ones_are_refused(store):
    store.put("c", MODEL, [new("a")])
    deep = {"objects": "horse"}
    for _ in range(MAX_DEPTH - 1):
        deep = {"or": [deep, {"objects": "cat"}], "objects": {"ne": "cat", "exists": True}}
    wide = {f"metadata.{n}": {"ne": n} for n in range(MAX_CLAUSES)}
    long = {"objects": {"in": [*map(str, range(999)), "horse"]}}
    for largest in (deep, wide, long):
        assert len(listed(store, largest)) == 1
        with pytest.raises(InvalidRequest, match="more than"):
            parse_filter({"and": [largest, {"objects": "horse"}]})


@pytest.mark.parametrize(
    ("conditions", "cause"),
    [
        ([], "object of conditions"),
        ({"album": "Lisbon"}, "metadata.KEY"),
        ({"objects": ["dog"]}, '"in"'),
        ({"objects": {"like": "d%"}}, "none of the operators"),
        ({"objects": {"in": "dog"}}, "takes a list"),
        ({"objects": {}}, "no operator"),
        ({"metadata.a": {"gt": 1, "lt": "z"}}, "all numbers or all strings"),
        ({"metadata.a": float("nan")}, "a value is"),
        ({"taken": "last week"}, "not a date"),
        ({"keyword": "dog"}, "meant 'keywords'"),
        ({"or": []}, "list of filters"),
    ],
)
def test_a_wrong_filter_is_told_the_cause(conditions, cause):
    with pytest.raises(InvalidRequest, match=cause):
        parse_filter(conditions)


def search(store, **options):
    return store.search("c", MODEL, Query(vector(0), SearchOptions(**options))).results


def test_a_photo_that_is_left_out_costs_no_place(open_replica):
    store = open_replica()
    store.put("c", MODEL, [new(n, n) for n in range(1, 31)])
    ranked = found(store, 0, 30)
    hits = store.search("c", MODEL, Query(vector(0), SearchOptions(3), excluded_ids=(ranked[0],))).results
    assert [hit.id for hit in hits] == ranked[1:4]


def test_filtered_pages_are_full_and_right_at_any_selectivity(open_replica):
    store = open_replica()
    bare = {"caption": "", "objects": (), "relations": ()}
    photos = [replace(new(n, n + 1, metadata={"n": n}, **bare), preview=b"") for n in range(3000)]
    store.put("c", MODEL, photos)
    scores = np.array([photo.vector.astype("f2") @ vector(0) for photo in photos])
    for count in (3, 500, 700, 3000):
        only = parse_filter({"metadata.n": {"lt": count}})
        pages = [search(store, limit=100, offset=start, filter=only) for start in range(0, 500, 100)]
        assert [int(hit.id) for page in pages for hit in page] == np.argsort(-scores[:count])[:500].tolist()


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("2019", "bcd"),
        (2019, "bcd"),
        ("2019-7", "c"),
        ({"in": ["2018", "2019/07/14"]}, "ac"),
        ({"lte": "2019-07-14"}, "abc"),
        ({"lt": "2019-07-14"}, "ab"),
        ({"gt": "2019"}, "e"),
        ({"gte": "2019", "lt": "2020"}, "bcd"),
        ({"lte": "2019-07-14T24"}, "abc"),
        ({"gt": "2019-07-14 09:30:00Z"}, "de"),
        ({"ne": "2019"}, "aef"),
    ],
)
def test_a_date_in_a_filter_means_its_whole_year_month_or_day(tmp_path, condition, expected):
    dates = ["2018-12-31T23:59:59", "2019-01-01T00:00:00", "2019-07-14T09:30:00", "2019-12-31T23:59:59"]
    dated = zip("abcdef", [*dates, "2020-01-01T00:00:00", None], strict=True)
    with closing(Database(tmp_path)) as database:
        store = Store(database)
        store.put("c", MODEL, [new(name, taken=taken, metadata={"at": taken}) for name, taken in dated])
        assert "".join(photo.id for photo in listed(store, {"taken": condition})) == expected
        assert len(listed(store, {"metadata.at": {"lte": "2019-07-14"}})) == 3


def test_a_store_that_searches_once_finds_what_an_index_finds(database):
    indexed, once = Store(database), Store(database, searches_once=True)
    indexed.put("c", MODEL, [new(str(n), n, metadata={"odd": n % 2}) for n in range(40)])
    for only in (None, parse_filter({"metadata.odd": 1}), parse_filter({"metadata.odd": 2})):
        query = Query(vector(3), SearchOptions(5, 2, only))
        expected, answer = (store.search("c", MODEL, query) for store in (indexed, once))
        assert [hit.id for hit in answer.results] == [hit.id for hit in expected.results]
        assert answer.total == expected.total
    for n in range(40):
        indexed.delete("c", str(n))
    assert not once.search("c", MODEL, query).results


def test_a_large_collection_is_listed_alike_without_counting_it_for_each_page(store, monkeypatch):
    def pages(order, only):
        page = store.page("c", order, 2, None, only)
        while True:
            yield [photo.id for photo in page.images], page.count, page.undated
            if not page.next_cursor:
                return
            page = store.page("c", order, 2, page.next_cursor, only)

    dates = [None, "2019-07-14T09:00:00", "2021-01-01T00:00:00"]
    store.put("c", MODEL, [new(n, taken=dates[n % 3], metadata={"n": n, "odd": n % 2}) for n in range(40)])
    conditions = [
        {"or": [{"metadata.n": {"lt": 7}}, {"not": {"metadata.n": {"lt": 33}}}]},
        {"taken": "2019", "metadata.odd": {"ne": 1}},
    ]
    cases = [(order, parse_filter(one)) for order in ("newest", "id", "taken") for one in conditions]
    expected = [list(pages(*case)) for case in cases]
    hits = store.list_hits("c", options := SearchOptions(2, 1, cases[0][1]))
    monkeypatch.setattr(listing, "_MANY_MATCHES", 3)
    monkeypatch.setattr(listing, "_LARGE_COLLECTION", 3)
    walk, walks = listing._walk, []
    monkeypatch.setattr(listing, "_walk", lambda *given: walks.append(walk(*given)) or walks[-1])
    assert [list(pages(*case)) for case in cases] == expected
    assert {bool(keys) for keys in walks} == {True, False}
    walked = store.list_hits("c", options)
    assert (walked.results, walked.total_exact, hits.total_exact) == (hits.results, False, True)

    cursor = store.page("c", "newest", 2, None, cases[0][1]).next_cursor
    assert store.page("c", "newest", 2, cursor, cases[1][1]).count == 6
    monkeypatch.setattr(listing, "_count", None)
    assert store.page("c", "newest", 2, cursor, cases[0][1]).count == 14


def test_the_latest_photos_tell_the_hemisphere_where_both_have_very_many(store, monkeypatch):
    monkeypatch.setattr(vocabulary, "_MOST_COUNTED", 3)
    answers = []
    for latitude in (-30, -30, 50, 50, 50, -30, -30):
        store.put("c", MODEL, [new(len(answers), place=Place(latitude=latitude, longitude=0))])
        answers.append(store.vocabulary("c").is_mostly_southern())
    assert answers == [True, True, True, False, False, False, True]
