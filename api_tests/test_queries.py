"""Searches by what, when and where, through HTTP and the command line."""

import json

import pytest

from scenewise.cli import main

LISBON = json.dumps(
    {"photoTakenTime": {"timestamp": "1563100000"}, "geoData": {"latitude": 38.71, "longitude": -9.14}}
)
FAMILY = {
    "dog": {"sidecar": LISBON},
    "car": {"sidecar": LISBON, "taken": "2019-03-01"},
    "cat": {"taken": "2021-07-14"},
    "Scans/Lisbon 1998/bird": {},
    "sunflower": {},
}


@pytest.fixture(scope="module")
def search(server, photos):
    for photo_id, form in FAMILY.items():
        server.add("family", photos[photo_id.split("/")[-1]], id=photo_id, **form).raise_for_status()

    def search(q=None, **more):
        asked = {"today": "2021-10-15", **more} | ({"q": q} if q else {})
        return server.http.get("/v1/collections/family/search", params=asked).raise_for_status().json()

    return search


def ids(hits):
    return [hit["id"].split("/")[-1] for hit in hits]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("dog 2019", ["dog"]),
        ("a cat last summer", ["cat"]),
        ("July 2021", ["cat"]),
        ("photos from Lisbon", ["dog", "car", "bird"]),
        ("Lisbon without dogs", ["car", "bird"]),
        ("a bird in the 90s", ["bird"]),
        ("May 2020", []),
    ],
)
def test_a_query_finds_photos_by_what_when_and_where(search, query, found):
    reply = search(query)
    assert (ids(reply["results"]), reply["total"]) == (found, len(found))


def test_the_reply_says_how_the_query_was_read_and_reading_can_be_turned_off(search):
    reply = search("dog in Lisbon 2019")
    place, year = reply["interpretation"]["parts"]
    assert reply["interpretation"]["text"] == "dog"
    assert (place["type"], place["words"], place["label"]) == ("place", "in Lisbon", "Lisbon")
    assert (place["removed"], year["literal"]) == ("dog 2019", 'dog in Lisbon "2019"')
    assert (year["filter"], reply["undated"]) == ({"taken": {"gte": "2019", "lte": "2019"}}, 1)
    literal = search("a sunflower 2020", interpret=False)
    assert (literal["interpretation"], ids(literal["results"])[:1]) == (
        {"text": "a sunflower 2020", "parts": []},
        ["sunflower"],
    )


def test_an_empty_answer_offers_the_matches_of_other_times_and_the_labels_that_exist(server, search):
    reply = search("a sunflower 2020")
    assert (reply["results"], ids(reply["closest"])[:1]) == ([], ["sunflower"])
    asked, wanted = (
        {"filter": '{"objects": "dogs"}'},
        [{"field": "objects", "value": "dogs", "nearest": ["dog"]}],
    )
    assert search("a pet", **asked)["suggestions"] == wanted
    assert server.http.get("/v1/collections/family/images", params=asked).json()["suggestions"] == wanted


def test_a_place_that_no_photo_has_is_named_and_empties_nothing(search):
    for thing, place in (("dog", "Madrid"), ("cat", "Iceland"), ("car", "Greenland")):
        reply = search(f"{thing} in {place}")
        assert ids(reply["results"])[:1] == [thing]
        assert reply["suggestions"] == [{"field": "place", "value": place, "nearest": []}]


def test_today_must_be_a_likely_date(server):
    reply = server.http.get("/v1/collections/family/search", params={"q": "yesterday", "today": "0001-01-01"})
    assert (reply.status_code, reply.json()["error"]["param"]) == (400, "today")


def test_a_listing_is_paged_and_joins_a_filter_or_a_picture(search):
    assert ids(search("Lisbon", offset=1, limit=1)["results"]) == ["car"]
    assert ids(search("Lisbon", filter='{"objects": "car"}')["results"]) == ["car"]
    assert ids(search(filter='{"taken": "2019"}')["results"]) == ["dog", "car"]
    assert ids(search("2019", like="cat")["results"]) == ["dog", "car"]


@pytest.mark.usefixtures("search")
def test_the_command_takes_dates_a_picture_and_things_to_leave_out(server, photos_dir, capsys):
    def run(*arguments):
        main(["search", *map(str, arguments), "--url", server.url, "--collection", "family"])
        return capsys.readouterr()

    dated = run("--after", "2019-07-14", "--before", "2021-07-14")
    assert dated.out == "dog\n" and "no date: 2" in dated.err
    assert run("--like", photos_dir / "sunflower.jpg", "--limit", 1).out == "sunflower\n"
    assert run("2019", "--not", "dogs", "--not", "cats").out == "car\n"
    nothing = run("a sunflower 2020")
    assert not nothing.out and 'Read as: "a sunflower"; 2020.' in nothing.err
    assert "Nothing matches. The closest photos are:\n  sunflower\n" in nothing.err
    assert run("a sunflower 2020", "--literal", "--limit", 1).out == "sunflower\n"
    with pytest.raises(SystemExit, match=r"--like: .*No such file"):
        run("--like", photos_dir / "absent.jpg")
