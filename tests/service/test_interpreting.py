"""How queries are read against a family's library."""

import hashlib
import json
import tarfile
from contextlib import closing
from datetime import date
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from stored_photos import MODEL, listed, new, vector

from scenewise.domain.dates import dates_named_in
from scenewise.domain.details import Place
from scenewise.domain.filters import parse_filter
from scenewise.domain.queries import Interpretation, Query, Suggestion
from scenewise.library.search.context import Context
from scenewise.library.search.interpreting import interpret
from scenewise.library.search.suggestions import suggest
from scenewise.places.gazetteer import locate
from scenewise.settings import DatabaseSettings
from scenewise.storage.sql.database import Database
from scenewise.storage.store import Store
from scenewise_models.naming.lexicon import Lexicon
from scenewise_models.results import Tag

TODAY = date(2025, 10, 15)
POSITIONS = {
    "lisbon": (38.71, -9.14),
    "porto": (41.15, -8.61),
    "bath": (51.38, -2.36),
    "reading": (51.455, -0.97),
    "london": (51.5, -0.12),
    "york": (53.96, -1.08),
    "cornwall": (50.21, -5.48),
    "nice": (43.7, 7.26),
    "paris": (48.858, 2.294),
    "istanbul": (41.01, 28.97),
    "beijing": (39.91, 116.39),
    "florence": (43.77, 11.25),
    "new york": (40.758, -73.985),
    "boston": (42.36, -71.06),
    "toronto": (43.7, -79.4),
    "chihuahua": (28.63, -106.08),
    "brussels": (50.85, 4.35),
    "amsterdam": (52.37, 4.89),
    "munich": (48.14, 11.58),
    "berlin": (52.55, 13.36),
    "kyoto": (35.01, 135.77),
    "amman": (31.95, 35.93),
    "sydney": (-33.87, 151.21),
    "wellington": (-41.29, 174.78),
}
LIBRARY = [
    *(new(f"{n}.jpg", place=locate(*at).place, metadata={}) for n, at in enumerate(POSITIONS.values())),
    *(
        new(f"y{n}.jpg", taken=f"{year}-07-14T09:00:00")
        for n, year in enumerate([2000, 2008, *range(2015, 2026)])
    ),
    *(new(f"{kind}.png", kind=kind) for kind in ("screenshot", "drawing", "painting", "chart", "map")),
    new("r.png", kind="document", tags=(Tag("receipt", 0.9),)),
    new("i.png", kind="document", tags=(Tag("invoice", 0.9),)),
    new(
        "children.jpg",
        people=("Emma Clarke", "Florence", "April", "Jordan", "Rose"),
        taken="2021-01-01T00:00:00",
    ),
    new("Scans/Rome 1998/1.jpg"),
    new("Scans/Christmas 1985/1.jpg"),
    new("Rescanned/Christmas 1985/1.jpg", taken="2020-04-04T00:00:00"),
    new("Lisbon trip, April 2019/1.jpg"),
    new("IMG_2019.jpg"),
    new("nice day.jpg", place=Place(town="Leeds", country="UK")),
]


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    with closing(Database.of(DatabaseSettings(data_dir=tmp_path_factory.mktemp("library")))) as database:
        (store := Store(database)).put("c", MODEL, LIBRARY)
        store.put(
            "south",
            MODEL,
            [new(n, place=Place(latitude=at), taken="2020") for n, at in enumerate((-30, -31, 9))],
        )
        store.put("bare", MODEL, [new("a.jpg")])
        yield store


@pytest.fixture(scope="module")
def read(library):
    things = Lexicon.load().forms
    return lambda query, collection="c": interpret(
        query, Context(library.vocabulary(collection), things), TODAY
    )


def labelled(half):
    """A hash of its query puts each line into one half."""
    for line in Path(__file__).with_name("queries.txt").read_text("utf-8").splitlines():
        query, *wanted = (field.strip() for field in line.split("|"))
        if (
            not line.startswith("# ")
            and ("tuned", "held out")[hashlib.sha256(query.encode()).digest()[0] % 2] == half
        ):
            yield query, tuple(wanted or (query, ""))


def misread(read, half):
    found = {query: (read(query).interpretation, wanted) for query, wanted in labelled(half)}
    got = {
        query: (one.text, "; ".join(part.label for part in one.parts)) for query, (one, _) in found.items()
    }
    return {query: got[query] for query, (_, wanted) in found.items() if got[query] != wanted}


def ids_for(library, read, query):
    (part,) = read(query).interpretation.parts
    return {photo.id for photo in listed(library, part.filter)}


def test_the_labelled_queries_are_read_as_they_are_meant(read):
    assert misread(read, "tuned") == {}
    assert set(misread(read, "held out")) == {"paintings in a museum"}


def test_descriptions_of_pictures_are_left_alone(read, shared_data):
    def member(archive, name):
        with tarfile.open(shared_data / archive) as files:
            return next(files.extractfile(one).read() for one in files if one.name.endswith(name))

    coco = json.loads(member("annotations.tar.xz", "coco/annotations/captions_val.json"))["annotations"]
    flickr = map(json.loads, member("annotations.tar.xz", "flickr8k/train/metadata.jsonl").splitlines())
    captions = [*(row["caption"] for row in coco), *(row["text"] for row in flickr)]
    parts = [part.words for caption in captions for part in read(caption).interpretation.parts]
    assert (len(captions), parts) == (5000, ["in New York"])


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ("dog 2019", {"y6.jpg", "Lisbon trip, April 2019/1.jpg"}),
        ("dog April 2019", {"Lisbon trip, April 2019/1.jpg"}),
        ("dog May 2019", set()),
        ("2019", {"y6.jpg", "Lisbon trip, April 2019/1.jpg", "IMG_2019.jpg"}),
        ("before 2000", {"Scans/Rome 1998/1.jpg", "Scans/Christmas 1985/1.jpg"}),
        ("Christmas 1985", {"Scans/Christmas 1985/1.jpg", "Rescanned/Christmas 1985/1.jpg"}),
        ("New Year's Eve", {"children.jpg"}),
        ("photos from Lisbon", {"0.jpg", "Lisbon trip, April 2019/1.jpg"}),
        ("a fountain in Rome", {"Scans/Rome 1998/1.jpg"}),
        ("photos from York", {"5.jpg"}),
        ("photos from Nice", {"7.jpg"}),
        ("photos from Florence", {"11.jpg"}),
        ("Lisbon or Porto", {"0.jpg", "1.jpg", "Lisbon trip, April 2019/1.jpg"}),
        ("receipts", {"r.png"}),
    ],
)
def test_a_folder_stands_in_for_a_date_or_a_position_but_a_namesake_does_not(library, read, query, ids):
    assert ids_for(library, read, query) == ids


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("2019/07/Beach/DSC_1987.JPG", {"2019", "2019-07"}),
        ("2021-07-14 Party/christmas_1985.tif", {"2021", "2021-07", "1985"}),
        ("Dec 1985/1990 June", {"1985", "1985-12", "1990", "1990-06"}),
        ("IMG_2019.jpg P1020001 wall-1920x1080.png $1999 12019 3.2015", set()),
        ("5f2019ab" * 8 + " 0b9c2e7a-2019-4c1d-9f00-1a2b3c4d5e6f", set()),
    ],
)
def test_a_counter_a_size_or_a_hash_names_no_date(text, dates):
    assert dates_named_in(text) == dates


@pytest.mark.parametrize(
    ("query", "content", "label"),
    [
        ("dog 2019 2020", "dog", "2019, or 2020"),
        ("dog from 2019 to now", "dog", "Since 2019"),
        ("2019 or earlier", "", "Before 2020"),
        ("dog early July", "dog", "1 to 16 July, any year"),
        ("30 Dec 2020 to 2 Jan", "", "30 December 2020 to 2 January 2021"),
        ("June 2021 to August", "", "June to August 2021"),
        ("2019 to 2015", "", "2015 to 2019"),
        ("14/7/21", "", "14 July 2021"),
        ("2019年7月的狗", "狗", "July 2019"),
        ("Chinese New Year 2020", "Chinese New Year", "2020"),
        ("can you find the dog we took in Porto", "the dog", "Porto"),
        ("the south of France", "", "France"),
        ("Emma Clarke's birthday", "birthday", "Emma Clarke"),
        ("a walk with Rose", "a walk", "Rose"),
        ("Rose swimming", "swimming", "Rose"),
        ("Rose garden 2019", "Rose garden", "2019"),
        ("a rose in 2019", "a rose", "2019"),
        ("photos without emma", "", "Not Emma"),
        ("Emma and Jordan 2021", "Emma and Jordan", "2021"),
        ("undated dogs", "dogs", "No date"),
        ("photos without location", "", "No place"),
    ],
)
def test_other_ways_to_put_it(read, query, content, label):
    found = read(query).interpretation
    assert (found.text, [part.label for part in found.parts]) == (content, [label])


def test_a_place_that_no_photo_has_stays_in_the_query_and_is_named(read):
    meaning = read("a dog in Madrid")
    assert meaning.interpretation == Interpretation("a dog in Madrid")
    assert meaning.absent_places == [Suggestion("place", "Madrid", [])] and meaning.placeless == "a dog"


def test_seasons_are_those_of_the_hemisphere_where_most_photos_were_taken(read):
    (part,) = read("last summer", "south").interpretation.parts
    assert part.filter == {"taken": {"gte": "2024-12", "lte": "2025-02"}}


@pytest.mark.parametrize("query", ["calendar 2024", "screenshots", "tram in Lisbon", "fireworks on July 4th"])
def test_a_collection_with_no_dates_places_or_kinds_is_searched_as_before(read, query):
    assert read(query, "bare").interpretation == Interpretation(query)


def test_each_part_can_be_removed_or_quoted_and_leaves_the_others(read):
    for query, (_, labels) in labelled("tuned"):
        for part in read(query).interpretation.parts if ";" in labels else []:
            others = [label for label in labels.split("; ") if label != part.label]
            assert [one.label for one in read(part.removed).interpretation.parts] == others, part
            assert part.label not in [one.label for one in read(part.literal).interpretation.parts]


WORDS = sorted(
    {word for half in ("tuned", "held out") for query, _ in labelled(half) for word in query.split()}
)
ODD = [
    "29 Feb",
    "31",
    "0",
    "999 years ago",
    "since",
    "before",
    "-",
    ",",
    '"',
    "İ",
    "\0",
    "to",
    "no",
    "1840",
    "0/0/2020",
]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(WORDS) | st.sampled_from(ODD) | st.text(max_size=4), max_size=9).map(" ".join)
)
@example("since 29 Feb")
@example("christma eve")
def test_any_text_gives_valid_filters_and_parts_that_quote_it(read, query):
    for part in read(query).interpretation.parts:
        parse_filter(part.filter)
        assert part.label and part.words in " ".join(query.split())


@pytest.mark.parametrize(
    ("conditions", "suggestions"),
    [
        ({"objects": "horses"}, [("objects", "horses", ["horse"])]),
        (
            {"objects": {"in": ["horse", "people"]}, "kind": "screnshot"},
            [("objects", "people", ["person"]), ("kind", "screnshot", ["screenshot"])],
        ),
        ({"place": "Lisboa"}, [("place", "Lisboa", ["Lisbon"])]),
        ({"people": "Ema", "tags": "zebra"}, [("people", "Ema", ["Emma"]), ("tags", "zebra", [])]),
        ({"place": "pt", "metadata.album": "none"}, []),
    ],
)
def test_a_label_that_no_photo_has_gets_the_nearest_that_some_photo_has(store, conditions, suggestions):
    store.put("c", MODEL, [LIBRARY[0], new("s", kind="screenshot", people=("Emma Clarke",))])
    assert suggest(store.vocabulary("c"), parse_filter(conditions)) == [
        Suggestion(*one) for one in suggestions
    ]


@pytest.mark.parametrize(
    ("conditions", "undated"),
    [
        ({"taken": "2019"}, 3),
        ({"taken": {"in": ["2019", "2020"]}, "kind": "map"}, 1),
        ({"or": [{"month_day": "07-14"}, {"named_date": "2019"}]}, 2),
        ({"not": {"taken": "2019"}}, 0),
        ({"kind": "map"}, 0),
    ],
)
def test_the_photos_that_a_filter_leaves_out_for_want_of_a_date_are_counted(store, conditions, undated):
    store.put(
        "c", MODEL, [new("a", taken="2021-01-01T00:00:00"), new("b", kind="map"), new("c"), new("2019/d")]
    )
    assert store.page("c", "id", 1, only=parse_filter(conditions)).undated == undated


@pytest.mark.parametrize(
    ("query", "ids"),
    [("4417", ["DSC04417.JPG"]), ("dogs", ["a"]), ("明", ["a"]), ("ハス", ["a"]), ("バス", [])],
)
def test_a_number_a_plural_or_one_character_is_left_as_it_is_and_found(library, read, query, ids):
    library.put("exact", MODEL, [new("DSC04417.JPG"), new("a", keywords=("dog", "ハス"), people=("王小明",))])
    assert read(query, "exact").interpretation == Interpretation(query)
    hits = library.search("exact", MODEL, Query(vector(0), text=query)).results
    assert [hit.id for hit in hits if hit.exact] == ids
