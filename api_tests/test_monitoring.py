"""What an operator sets up and watches: keys with limited rights, the JSON log and metrics."""

import json
import time

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

KEYS = "k-admin,k-reader:read,k-guest:read:shared,k-editor:write:shared+drafts"


@pytest.fixture(scope="module")
def guarded(start_server, photos):
    server = start_server(api_keys=KEYS, allowed_origins="*", log_format="json", batch_size=1).wait_for()
    server.http.headers["Authorization"] = "Bearer k-admin"
    for collection in ("shared", "private"):
        server.add(collection, photos["cat"], id="search").raise_for_status()
    return server


@pytest.mark.parametrize(
    ("key", "request_line", "status"),
    [
        ("k-reader", "GET private/images/search", 200),
        ("k-reader", "DELETE private/images/search", 403),
        ("k-reader", "PATCH private/images/search", 403),
        ("k-reader", "POST private/images", 403),
        ("k-reader", "POST private/batch", 403),
        ("k-reader", "POST private/delete", 403),
        ("k-reader", "DELETE private", 403),
        ("k-reader", "POST private/search", 400),
        ("k-guest", "GET shared/previews/search", 200),
        ("k-guest", "GET private/previews/search", 403),
        ("k-guest", "GET private/search?q=cat", 403),
        ("k-guest", "GET absent/search?q=cat", 403),
        ("k-editor", "DELETE drafts", 404),
        ("k-editor", "DELETE private", 403),
        ("k-editor:write:private", "DELETE private", 401),
    ],
)
def test_a_key_does_only_what_it_was_given(guarded, key, request_line, status):
    method, path = request_line.split()
    reply = guarded.http.request(
        method, f"/v1/collections/{path}", headers={"Authorization": f"Bearer {key}"}
    )
    assert reply.status_code == status


def test_a_limited_key_sees_only_its_collections(guarded):
    listed = guarded.http.get("/v1/collections", headers={"Authorization": "Bearer k-guest"}).json()
    assert [collection["name"] for collection in listed["collections"]] == ["shared"]


def test_a_key_is_told_what_it_may_do(guarded):
    def rights(key):
        return guarded.http.get("/v1/key", headers={"Authorization": f"Bearer {key}"}).json()

    assert rights("k-reader") == {"required": True, "writes": False, "collections": None}
    assert rights("k-editor") == {"required": True, "writes": True, "collections": ["drafts", "shared"]}


def test_the_cookie_opens_only_the_pictures_that_its_key_covers(guarded):
    with httpx.Client(base_url=f"{guarded.url}/v1", trust_env=False) as browser:
        given = browser.put("cookie", headers={"Authorization": "Bearer k-editor"}).headers["Set-Cookie"]
        assert "k-editor" not in given and "HttpOnly" in given and "SameSite=strict" in given
        paths = ["shared/previews", "shared/originals", "private/previews", "shared/images"]
        assert [browser.get(f"collections/{path}/search").status_code for path in paths] == [
            200,
            404,
            403,
            401,
        ]
        preview = "collections/shared/previews/search"
        assert browser.delete(preview).status_code == browser.put("cookie").status_code == 401
        assert browser.get(preview, headers={"Sec-Fetch-Site": "same-site"}).status_code == 401
        browser.delete("cookie").raise_for_status()
        assert browser.get(preview).status_code == 401


def test_an_allowed_site_needs_no_key_for_a_preflight_and_can_read_a_refusal(guarded):
    url, site = f"{guarded.url}/v1/collections", {"Origin": "https://shop.example"}
    asking = site | {
        "Access-Control-Request-Method": "GET",
        "Access-Control-Request-Headers": "authorization",
    }
    replies = (
        httpx.options(url, headers=asking, trust_env=False),
        httpx.get(url, headers=site, trust_env=False),
    )
    assert [(one.status_code, one.headers["Access-Control-Allow-Origin"]) for one in replies] == [
        (200, "*"),
        (401, "*"),
    ]
    assert not any("Access-Control-Allow-Credentials" in one.headers for one in replies)


def test_the_log_is_json_with_request_ids_and_no_query_or_key(guarded):
    reply = guarded.http.get("/v1/collections/shared/search?q=xylophone", headers={"X-Request-ID": "trace-7"})
    made_up = guarded.http.get("/healthz", headers={"X-Request-ID": '" x'}).headers["X-Request-ID"]
    guarded.status()
    lines = {line["request_id"]: line for line in map(json.loads, guarded.log.splitlines())}
    assert reply.headers["X-Request-ID"] == "trace-7"
    assert (lines["trace-7"]["route"], lines["trace-7"]["status"]) == ("search", 200)
    assert made_up.isalnum() and made_up in lines
    assert "xylophone" not in guarded.log and "k-admin" not in guarded.log


def test_metrics_need_a_key_and_count_the_work(guarded, unseen):
    def read():
        families = text_string_to_metric_families(guarded.http.get("/metrics").raise_for_status().text)
        return {(one.name, *one.labels.values()): one.value for family in families for one in family.samples}

    before, [photo] = read(), unseen(1)
    for _ in range(2):
        guarded.caption(photo)
    grown = {name: value - before.get(name, 0) for name, value in read().items()}
    assert grown["scenewise_request_seconds_count", "caption", "200"] == 2
    assert grown["scenewise_batch_size_sum", "pictures"] == grown["scenewise_cache_hits_total",] == 1
    assert grown["scenewise_queue_depth", "pictures"] == 0
    assert guarded.http.get("/metrics", headers={"Authorization": ""}).status_code == 401


def test_abandoned_requests_cost_no_inference(guarded):
    before = guarded.status()["queues"]["texts"]["inputs"]
    body = {"model": "scenewise", "input": [f"{n} abandoned cats" for n in range(2000)]}
    with pytest.raises(httpx.ReadTimeout):
        guarded.http.post("/v1/embeddings", json=body, timeout=0.5)
    while '"status": 499' not in guarded.log:
        assert guarded.status()["queues"]["texts"]["inputs"] - before < 500
        time.sleep(0.05)
    guarded.search("shared", "a query that comes after them")
    assert guarded.status()["queues"]["texts"]["waiting"] <= 2
    assert "Traceback" not in guarded.log
