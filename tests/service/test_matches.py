"""Which photos match a text, how many they are, and their order, on each database and each index."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stored_photos import MODEL, SHARING_A_STORE, new, vector

from scenewise.domain.filters import parse_filter
from scenewise.domain.photos import Edit
from scenewise.domain.queries import Query, SearchOptions
from scenewise.storage.sql.key_sets import KeySet
from scenewise_models.matching import MatchRule
from scenewise_models.results import DetectedObject

RULE = MatchRule(floor=0.025, vagueness=0.02)
SOUGHT, UNWANTED = np.eye(64, dtype=np.float32)[:2]


@pytest.fixture
def store(open_replica):
    return open_replica()


def scoring(name, score, unwanted=0.0, **fields):
    """Return a photo that has these cosines with the two vectors."""
    rest = vector(zlib.crc32(name.encode()))[2:]
    rest *= (1 - score**2 - unwanted**2) ** 0.5 / np.linalg.norm(rest)
    bare = {"caption": "a thing", "objects": (), "relations": (), "metadata": {}}
    return replace(new(name, **bare | fields), vector=np.float32([score, unwanted, *rest]))


def others(count, highest=0.07):
    return [scoring(f"other {chr(0x3B1 + n % 20)}{n}", highest * (1 - n / count)) for n in range(count)]


def search(store, text, rule=RULE, **options):
    return store.search("c", MODEL, Query(SOUGHT, SearchOptions(**options), text, rule))


def ids(hits):
    return [hit.id for hit in hits]


def test_nothing_matches_where_the_best_photo_is_only_the_least_wrong(store):
    store.put("c", MODEL, [scoring("duck", 0.095), *others(150)])
    found = search(store, "penguin", limit=3)
    assert (found.results, found.total, found.total_exact) == ([], 0, True)
    assert found.closest[0].id == "duck" and [hit.strength for hit in found.closest] == ["weak"] * 3
    assert len(search(store, "penguin", None, min_score=-1, limit=200).results) == 151


def test_the_bar_rises_with_the_collection_and_with_a_vague_text():
    def passes(best, photos, vagueness=0.02):
        return best >= MatchRule(0.025, vagueness).cut(best, photos, is_named=False)

    assert passes(0.095, 20) and not passes(0.095, 150)
    assert passes(0.121, 100_000_000) and not passes(0.121, 1000, vagueness=0.055)


def test_the_matches_are_near_the_best_or_named_by_the_model(store):
    named = [scoring("far", 0.04, caption="a giraffe far away"), scoring("wrong", 0.01, caption="giraffes")]
    store.put(
        "c", MODEL, [scoring("a", 0.15), scoring("b", 0.11), scoring("zebra", 0.1), *named, *others(50)]
    )
    found = search(store, "giraffe")
    strengths = [(hit.id, hit.strength) for hit in found.results]
    assert strengths == [("a", "strong"), ("b", "likely"), ("far", "likely")]
    assert (found.total, found.total_exact, found.closest[0].id) == (3, True, "zebra")
    assert search(store, "giraffe", limit=2).closest == []


def test_a_filter_does_not_switch_the_rule_off(store):
    store.put("c", MODEL, [scoring("giraffe", 0.15, metadata={"zoo": True}), *others(150, 0.09)])
    assert search(store, "giraffe", filter=parse_filter({"metadata.zoo": {"ne": True}})).total == 0


def test_an_unwanted_thing_is_left_out_by_its_name_or_its_look_and_brings_no_other_photo_in(store):
    car = (DetectedObject("taxi", 0.9, (0, 0, 1, 1), "car"),)
    photos = [scoring("boxed", 0.15, objects=car), scoring("said", 0.15, caption="cars in a row")]
    photos += [scoring("seen", 0.15, 0.1), scoring("maybe", 0.14, 0.06), scoring("empty", 0.13, 0.01)]
    store.put("c", MODEL, [*photos, scoring("unlike a car", 0.05, -0.3)])
    steered = Query(
        SOUGHT - 0.5 * UNWANTED, text="street", rule=RULE, sought=SOUGHT, unwanted={"cars": UNWANTED}
    )
    found = store.search("c", MODEL, steered)
    assert (ids(found.results), found.total, ids(found.closest)) == (["empty", "maybe"], 2, ["unlike a car"])


@pytest.mark.parametrize(
    ("edit", "text"),
    [
        (Edit(id="2024/IMG_2041.JPG"), "img_2041"),
        (Edit(metadata={"trip": {"stops": ["São Paulo"], "year": 2019}}), "SAO paulo 2019"),
        (Edit(metadata={"album": "里斯本旅行"}), "里斯本"),
        (Edit(metadata={"client": "Okonkwo"}), "okonkwo"),
        (Edit(caption="Grandma Rose's birthday"), "rose"),
    ],
    ids=["code", "metadata", "chinese", "name", "caption"],
)
def test_a_code_a_name_or_a_persons_caption_comes_first_whatever_its_score(store, edit, text):
    store.put("c", MODEL, [scoring("a", 0.11), scoring("b", 0.1), scoring("written", -0.02)])
    photo = store.edit("c", "written", edit)
    hits = search(store, text).results
    assert [(hit.id, hit.exact) for hit in hits] == [(photo.id, True), ("a", False), ("b", False)]
    assert hits[0].score >= hits[1].score > hits[2].score
    assert ids(search(store, text, MatchRule(0.025, 1)).results) == [photo.id]
    assert search(store, f"{text} elsewhere", MatchRule(0.025, 1)).total == 0
    assert search(store, text, None, min_score=1).results == []
    assert search(store, text, filter=parse_filter({"objects": "cat"})).results == []


@pytest.mark.parametrize("word", ["beach", "Badestrand"])
def test_a_word_in_a_path_or_metadata_does_not_outrank_the_photos_that_show_it(store, word):
    kitchens = [
        scoring(f"{word} holiday/1", 0.03),
        scoring("2", 0.02, metadata={"by": f"{word}@example.com"}),
    ]
    store.put("c", MODEL, [*kitchens, scoring("sea", 0.14), scoring(f"{word} holiday/sand", 0.13)])
    for hits in (search(store, word).results, search(store, word, None, min_score=-1).results):
        assert ids(hits) == ["sea", f"{word} holiday/sand", f"{word} holiday/1", "2"]
        assert [hit.score for hit in hits] == pytest.approx([0.14, 0.13, 0.03, 0.02], abs=1e-3)


def test_photos_that_show_a_thing_come_before_those_whose_folder_only_names_it(store):
    faint = [scoring("far", 0.05, caption="a beach"), scoring("beach holiday/far", 0.04, caption="a beach")]
    store.put("c", MODEL, [scoring("beach holiday/tennis", 0.07), *faint])
    hits = search(store, "beach").results
    assert ids(hits) == ["far", "beach holiday/far", "beach holiday/tennis"]
    assert hits[0].score > hits[1].score == hits[2].score


def test_a_photo_that_is_said_to_lack_a_thing_is_not_left_out_for_it(store):
    said = {"a": ("no people",), "b": ("people",), "c": ("without people",)}
    store.put("c", MODEL, [scoring(name, 0.14, keywords=keywords) for name, keywords in said.items()])
    query = Query(SOUGHT, text="street", rule=RULE, sought=SOUGHT, unwanted={"people": UNWANTED})
    assert set(ids(store.search("c", MODEL, query).results)) == {"a", "c"}


def test_a_search_and_a_listing_leave_out_the_same_photos(store):
    bear = (DetectedObject("teddy bear", 0.9, (0, 0, 1, 1)),)
    shown = [{"objects": bear}, {"caption": "a teddy bear"}, {"title": "My teddy bears"}]
    kept = [{}, {"keywords": ("no teddy bears",)}, {"metadata": {"album": "teddy bears"}}]
    store.put("c", MODEL, [scoring(f"n{n}", 0.14, **fields) for n, fields in enumerate(kept + shown)])
    things = ("teddy bears", "?", *(" ".join(map(str, range(count))) for count in range(5, 19)))
    query = Query(SOUGHT, text="toys", rule=RULE, sought=SOUGHT, unwanted=dict.fromkeys(things, UNWANTED))
    for found in (store.search("c", MODEL, query), store.list_hits("c", SearchOptions(without=things))):
        assert (sorted(ids(found.results)), found.total) == (["n0", "n1", "n2"], 3)


def test_a_name_beside_a_description_brings_that_persons_matches_first(store):
    hers = {"people": ("Ngozi Okonkwo",)}
    store.put("c", MODEL, [scoring("a", 0.14), scoring("b", 0.11, **hers), scoring("indoors", 0.03, **hers)])
    assert ids(search(store, "Ngozi on a beach").results) == ["b", "a"]


def test_pages_join_up_and_agree_on_the_total(store):
    random = np.random.default_rng(0)
    words = [{}, {}, {"caption": "a horse"}, {"metadata": {"tag": "horse"}}, {"keywords": ("horses",)}]
    scores = random.uniform(0, 0.16, 60)
    store.put("c", MODEL, [scoring(f"n{n}", score, **words[n % 5]) for n, score in enumerate(scores)])
    whole = search(store, "horse", limit=100)
    least = [0.7 * scores.max(), 0.7 * scores.max(), 0.025, -1, -1]
    assert set(ids(whole.results)) == {f"n{n}" for n, score in enumerate(scores) if score >= least[n % 5]}
    assert [hit.score for hit in whole.results] == sorted((hit.score for hit in whole.results), reverse=True)

    @SHARING_A_STORE
    @given(st.integers(0, 60), st.integers(1, 9))
    def check(offset, limit):
        page = search(store, "horse", offset=offset, limit=limit)
        assert (page.results, page.total) == (whole.results[offset : offset + limit], len(whole.results))

    check()


def test_counting_stops_after_a_thousand_matches_and_says_so(store):
    store.put("c", MODEL, [scoring(f"n{n}", 0.15 - n / 30_000, metadata={"n": n}) for n in range(1200)])
    found = search(store, "sky")
    assert found.total > 1000 and not found.total_exact and found.closest == []
    found = search(store, "sky", filter=parse_filter({"metadata.n": {"gte": 400}}))
    assert (found.total, found.total_exact) == (800, True)


key_sets = st.tuples(st.sets(st.integers(0, 9)), st.booleans())


@given(key_sets, key_sets)
def test_sets_of_keys_and_their_complements_combine_as_plain_sets_do(first, second):
    def plain(keys):
        return set(np.flatnonzero(keys.holds(np.arange(12))))

    a, b = (~KeySet.of(keys) if flipped else KeySet.of(keys) for keys, flipped in (first, second))
    assert plain(a) == (set(range(12)) - first[0] if first[1] else first[0])
    assert [plain(a & b), plain(a | b), plain(a - b)] == [
        plain(a) & plain(b),
        plain(a) | plain(b),
        plain(a) - plain(b),
    ]
    assert (a | b).count(12) == len(plain(a | b))
