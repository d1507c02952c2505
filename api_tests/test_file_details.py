"""What a file says of itself arrives through an upload, and through a scan with --url."""

import json

from scenewise.cli import main

PICTURE = b"P5 1 1 255 \x80"
TAKEOUT = json.dumps(
    {
        "description": "Ball on the allotment",
        "photoTakenTime": {"timestamp": "1620561600"},
        "geoData": {"latitude": 48.8584, "longitude": 2.2945},
    }
).encode()


def test_an_upload_takes_a_sidecar_a_caption_and_a_date_and_sending_it_again_loses_none(server):
    def add(image=PICTURE, **form):
        return server.http.post(
            "/v1/collections/said/images", files={"image": image}, data={"id": "a", **form}
        )

    assert add(("IMG-20200203-WA0007.pgm", PICTURE)).json()["taken"] == "2020-02-03T00:00:00"
    photo = add(sidecar=TAKEOUT, caption="Rex").json()
    assert (photo["taken"], photo["place"]["town"]) == ("2021-05-09T14:00:00", "Paris")
    assert (photo["caption"], photo["caption_edited"], photo["unchanged"]) == ("Rex", True, True)
    assert add(taken="1985-12").json() == add().json() == photo | {"taken": "1985-12-01T00:00:00"}
    for name, value in (("taken", "soon"), ("sidecar", "<"), ("caption", "\0")):
        assert add(**{name: value}).json()["error"]["param"] == name
    for kind in ("csv", "jsonl"):
        assert "48.8" not in server.http.get("/v1/collections/said/alt-text", params={"format": kind}).text


def test_each_photo_of_a_batch_has_its_own_name_and_fields(server):
    files = [("image", (f"IMG_2020020{n}_101500.pgm", PICTURE + bytes(n))) for n in (1, 2)]
    form = {"caption": ["", "Two"], "sidecar": ["", TAKEOUT.decode()]}
    results = server.http.post("/v1/collections/said/batch", files=files, data=form).json()["results"]
    assert [(one["taken"], one["caption_edited"]) for one in results] == [
        ("2020-02-01T10:15:00", False),
        ("2021-05-09T14:00:00", True),
    ]


def test_a_scan_through_a_server_reads_sidecars_and_their_changes(server, tmp_path, capsys):
    def run(*arguments):
        main([*map(str, arguments), "--url", server.url, "--collection", "said-in-a-folder"])
        return capsys.readouterr().out

    (tmp_path / "DSC04417.pgm").write_bytes(PICTURE)
    (sidecar := tmp_path / "DSC04417.pgm.json").write_bytes(TAKEOUT)
    assert run("index", tmp_path) == "1 added\n"
    sidecar.write_bytes(TAKEOUT.replace(b"allotment", b"veranda"))
    assert run("index", tmp_path) == "1 updated\n"
    for query in ("verandas", "4417"):
        hit = json.loads(run("search", query, "--json"))
        assert (hit["exact"], hit["place"]["country"]) == (True, "France")
