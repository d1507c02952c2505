import re

import pytest

PICTURE = b"P5 1 1 255 \x80"
ADD = "POST /v1/collections/refused/images"
EMBED = "POST /v1/embeddings"
SEARCH = "GET /v1/collections/absent/search"
FIND = "POST /v1/collections/absent/search"
EDIT = "PATCH /v1/collections/absent/images/a"
TERMS = {"terms": [{"text": "a cat"}]}
FORM = {"Content-Type": "multipart/form-data; boundary=x"}
JSON = {"Content-Type": "application/json"}
UNFINISHED = b'--x\r\nContent-Disposition: form-data; name="image"\r\n\r\n' + PICTURE


def form(**fields):
    return {"files": {"image": PICTURE}, "data": fields}


def body(given, **more):
    return {"json": {"model": "scenewise", "input": given, **more}}


@pytest.mark.parametrize(
    ("request_line", "options", "status", "param", "cause"),
    [
        (
            "POST /v1/captions",
            {"files": {"image": ("a.jpg", b"%PDF-1.7", "image/jpeg")}},
            400,
            "image",
            "PDF",
        ),
        ("POST /v1/scenes", {"files": {"image": b""}}, 400, "image", "empty"),
        ("POST /v1/captions", {"files": {"file": PICTURE}}, 400, "image", "part 'image'"),
        ("POST /v1/captions", {"json": {"image": "photo.jpg"}}, 400, "image", "no picture"),
        ("POST /v1/captions", {"files": [("image", PICTURE)] * 2}, 400, "image", "more than one"),
        ("POST /v1/captions", {"content": b"nonsense", "headers": FORM}, 400, None, "multipart"),
        ("POST /v1/captions", {"headers": {"Content-Type": "multipart/form-data"}}, 400, None, "boundary"),
        ("POST /v1/captions", {"content": UNFINISHED, "headers": FORM}, 400, None, "closing boundary"),
        ("POST /v1/captions", {"files": {"image": bytes(8_000_001)}}, 413, None, "8 MB"),
        ("POST /v1/captions", {"content": [bytes(1_000_000)] * 9}, 413, None, "8 MB"),
        (ADD, {"files": {"image": b"<html>"}}, 400, "image", "HTML"),
        (ADD, form(id="a//b"), 400, "id", "segment"),
        (ADD, form(id="/a"), 400, "id", "segment"),
        (ADD, form(id="a/../b"), 400, "id", "segment"),
        (ADD, form(id=""), 400, "id", "empty"),
        (ADD, form(id="a\nb"), 400, "id", "control"),
        (ADD, form(id="é" * 513), 400, "id", "1024 bytes"),
        (ADD, form(id=b"\xff"), 400, "id", "UTF-8"),
        (ADD, form(metadata="[1]"), 400, "metadata", "JSON object"),
        (ADD, form(metadata='{"a": NaN}'), 400, "metadata", "valid JSON"),
        (ADD, form(metadata='{"a": "\\ud800"}'), 400, "metadata", "valid JSON"),
        (ADD, form(metadata='{"a":' + "[" * 5000 + "]" * 5000 + "}"), 400, "metadata", "valid JSON"),
        (ADD, form(metadata=" " * 70_000), 400, "metadata", "longer"),
        ("POST /v1/collections/a b/images", form(), 400, "name", "letters"),
        (SEARCH, {}, 400, "q", "required"),
        (SEARCH, {"params": {"q": " "}}, 400, "q", "empty"),
        (SEARCH, {"params": {"q": "a" * 4097}}, 400, "q", "4096"),
        (SEARCH, {"params": {"q": "a cat", "limit": 0}}, 400, "limit", "greater"),
        (SEARCH, {"params": {"q": "a cat"}}, 404, "name", "'absent'"),
        ("DELETE /v1/collections/absent", {}, 404, "name", "'absent'"),
        (EMBED, body([]), 400, "input", "from 1"),
        (EMBED, body([[1, 2]]), 400, "input", "token ids"),
        (EMBED, body(["a cat", ""]), 400, "input[1]", "empty"),
        (EMBED, body(["a cat", "data:image/png;base64,JVBERg=="]), 400, "input[1]", "PDF"),
        (EMBED, body("data:image/png;base64,A"), 400, "input[0]", "base64"),
        (EMBED, body("a cat", dimensions=3), 400, "dimensions", "no other size"),
        (
            EMBED,
            {"content": '{"model": "scenewise", "input": "\\ud800"}', "headers": JSON},
            400,
            "input[0]",
            "surrogate",
        ),
        (EMBED, {"content": "{", "headers": JSON}, 400, None, "JSON"),
        (EMBED, body("a" * 8_000_001), 413, None, "8 MB"),
        (SEARCH, {"params": {"q": "a cat", "filters": "{}"}}, 400, "filters", "Did you mean 'filter'?"),
        (SEARCH, {"params": {"q": "a cat", "minScore": 0}}, 400, "minScore", "Did you mean 'min_score'?"),
        (SEARCH, {"params": {"q": "a cat", "top_k": 3}}, 400, "top_k", "like, limit"),
        (SEARCH, {"params": {"q": "a cat", "filter": ["{}", ""]}}, 400, "filter", "more than one"),
        (FIND, form(filters="{}"), 400, "filters", "Did you mean 'filter'?"),
        (FIND, form(filter="{}") | {"params": {"filter": "{}"}}, 400, "filter", "more than one"),
        (FIND, {"json": TERMS | {"filters": {}}}, 400, "filters", "Did you mean 'filter'?"),
        (FIND, {"json": {"terms": [{"txt": "a cat"}]}}, 400, "txt", "Did you mean 'text'?"),
        (FIND, {"json": TERMS, "params": {"filter": "{}"}}, 400, "filter", "in the body"),
        (FIND, {"json": TERMS | {"a" * 7_000_000: 1}}, 400, "a" * 40, "no parameter"),
        (FIND, {"json": TERMS | dict.fromkeys(range(60_000))}, 413, None, "50,000 values"),
        (FIND, {"content": "[" * 60_000, "headers": JSON}, 413, None, "50,000 values"),
        (FIND, form(filter=" " * 1_000_001), 413, "filter", "1 MB"),
        (ADD, form(meta_data="{}"), 400, "meta_data", "Did you mean 'metadata'?"),
        (ADD, {"content": PICTURE, "params": {"ID": "a"}}, 400, "ID", "Did you mean 'id'?"),
        ("POST /v1/captions", form(max_word="5"), 400, "max_word", "Did you mean 'max_words'?"),
        (EDIT, {"json": {"captions": "Rex"}}, 400, "captions", "Did you mean 'caption'?"),
        (EDIT, {"content": '{"\\ud800": 1}', "headers": JSON}, 400, "?", "no parameter"),
        (EMBED, body([[]] * 60_000), 413, None, "50,000 values"),
        (EMBED, body(["a, b," * 500] * 100 + [""]), 400, "input[100]", "empty"),
        ("GET /v1/nothing", {}, 404, None, "/docs"),
        ("GET /v1/captions", {}, 405, None, "Method"),
        (ADD, form() | {"headers": {"Origin": "https://example.com"}}, 403, None, "other sites"),
        (ADD, form() | {"headers": {"Origin": "null"}}, 403, None, "other sites"),
        ("GET /v1/collections", {"headers": {"Sec-Fetch-Site": "cross-site"}}, 403, None, "other sites"),
        ("GET /v1/collections", {"headers": {"Host": "example.com"}}, 403, None, "SCENEWISE_ALLOWED_HOSTS"),
    ],
    ids=lambda value: None if isinstance(value, str | int) else "",
)
def test_a_bad_request_is_told_the_cause_and_changes_nothing(
    server, request_line, options, status, param, cause
):
    reply = server.http.request(*request_line.split(" ", 1), **options)
    error = reply.json()["error"]
    assert (reply.status_code, error["param"], error["type"]) == (status, param, "invalid_request_error")
    assert cause in error["message"] and len(error["message"]) < 300 and error["code"]
    assert "refused" not in server.http.get("/v1/collections").raise_for_status().text
    assert "Traceback" not in server.log


@pytest.mark.parametrize("host", ["localhost:8000", "127.0.0.1", "[::1]:8000"])
def test_a_page_of_the_server_itself_is_let_in(server, host):
    headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
    assert server.http.get("/v1/collections", headers=headers).status_code == 200


def test_every_route_refuses_an_unknown_parameter_and_the_page_does_not(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    for method, path in [*routes, ("GET", "/metrics"), ("POST", "/page/rendition")]:
        reply = server.http.request(method, re.sub(r"\{\w+\}", "1", path), params={"colour": "red"})
        assert (reply.status_code, reply.json()["error"]["param"]) == (400, "colour"), path
    assert server.http.get("/?utm_source=mail").status_code == 200
