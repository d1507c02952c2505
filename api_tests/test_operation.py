import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import psutil


def test_the_log_names_the_device_and_torch_is_not_loaded(server):
    assert f"on {server.status()['device']}" in server.log
    if psutil.LINUX:
        assert not any(
            "libtorch" in mapped.path for mapped in psutil.Process(server.process.pid).memory_maps()
        )


def test_acknowledged_photos_survive_a_kill_and_another_model_is_refused(launch, photos, unseen, tmp_path):
    first = launch(threads="").wait_for()
    for collection in ("kept", "older"):
        first.add(collection, photos["dog"], id="dog").raise_for_status()
    assert "Another scenewise is using" in launch().refusal()
    with ThreadPoolExecutor(6) as clients:
        adds = [clients.submit(first.add, "kept", photo) for photo in unseen(6)]
        next(as_completed(adds))
        first.process.kill()
    acknowledged = [add.result().json() for add in adds if not add.exception()]
    with closing(sqlite3.connect(tmp_path / "data/scenewise.db")) as connection, connection:
        connection.execute("UPDATE collections SET search_id = 'another-model' WHERE name = 'older'")

    second = launch().wait_for()
    hits = [hit["id"] for hit in second.search("kept", "a dog")]
    assert hits[0] == "dog" and acknowledged
    for photo in acknowledged:
        assert photo["id"] in hits
        assert (
            second.http.get(f"/v1/collections/kept/images/{photo['id']}").json() | {"unchanged": False}
            == photo
        )
    for reply in (
        second.add("older", photos["dog"]),
        second.http.get("/v1/collections/older/search?q=dog"),
    ):
        assert reply.status_code == 409 and "scenewise reindex" in reply.json()["error"]["message"]


def test_a_server_is_alive_before_it_is_ready_wants_its_key_and_idles_on_next_to_no_cpu(launch, photos):
    server = launch(api_keys="first,second", threads="").wait_for("Listening")
    assert server.http.get("/healthz").status_code == 200
    while (early := server.http.get("/readyz")).status_code != 200:
        assert (early.status_code, early.headers["Retry-After"]) == (503, "1")
        time.sleep(0.1)
    for offered, status in (("", 401), ("Bearer third", 401), ("Basic first", 401), ("Bearer second", 200)):
        headers = {"Authorization": offered, "Host": "photos.example.com"}
        assert server.http.get("/v1/collections", headers=headers).status_code == status
    assert "second" not in server.log

    server.http.headers["Authorization"] = "Bearer first"
    server.caption(photos["cat"]).raise_for_status()
    assert psutil.Process(server.process.pid).cpu_percent(interval=2) < 3


def test_overload_gets_429_and_sigterm_finishes_what_was_accepted(launch, unseen):
    server = launch(queue_size=2, batch_size=1, threads=2).wait_for()
    with ThreadPoolExecutor(16) as clients:
        replies = list(clients.map(lambda photo: server.add("rush", photo), unseen(16)))
        assert {reply.status_code for reply in replies} == {200, 429}
        assert all(reply.headers["Retry-After"] == "1" for reply in replies if reply.status_code == 429)
        accepted = sum(reply.status_code == 200 for reply in replies)
        assert len(server.search("rush", "a photo", 16)) == accepted
        assert server.status()["queues"]["decoding"]["inputs"] == accepted

        longer_than_the_queue = {"model": "scenewise", "input": [f"{n} cats" for n in range(20)]}
        reply = clients.submit(server.http.post, "/v1/embeddings", json=longer_than_the_queue)
        while server.status()["queues"]["texts"]["inputs"] < 2:
            time.sleep(0.01)
        server.process.terminate()
        assert len(reply.result().json()["data"]) == 20
    assert server.process.wait(30) == -signal.SIGTERM


def test_answers_stay_right_while_redis_holds_garbage_hangs_and_dies(launch, redis_server, photos):
    server = launch(redis_url=redis_server.url).wait_for()
    right = server.caption(photos["cat"]).json()
    assert server.caption(photos["cat"]).json() == right
    assert server.status()["cache_hits"] == 1
    [key] = redis_server.client.keys()
    for fault in (
        lambda: redis_server.client.set(key, b"garbage" * 1000),
        lambda: redis_server.process.send_signal(signal.SIGSTOP),
        redis_server.stop,
    ):
        fault()
        assert server.caption(photos["cat"]).json() == right
        assert server.http.get("/readyz").status_code == 200
    assert server.status()["cache_hits"] == 1


def test_ctrl_c_ends_a_server_that_is_still_loading(launch):
    server = launch().wait_for("Listening")
    server.http.get("/healthz").raise_for_status()
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(30) == -signal.SIGINT
    assert "Traceback" not in server.log


def test_listening_beyond_loopback_without_a_key_is_refused(launch):
    assert "SCENEWISE_API_KEYS" in launch(host="0.0.0.0").refusal()


def test_models_that_cannot_load_end_the_server_with_one_line(launch, tmp_path):
    refusal = launch(weights=tmp_path / "absent").refusal()
    assert refusal.startswith("scenewise: ") and "absent" in refusal


def test_uploads_are_freed_when_their_requests_end(server, photos):
    padding = bytes(7_000_000)

    def resident_after(rounds):
        for _ in range(rounds):
            assert server.caption(padding).status_code == 400
            assert server.caption(photos["cat"] + padding).status_code == 200
        return psutil.Process(server.process.pid).memory_info().rss

    warm = resident_after(3)
    assert resident_after(10) - warm < 40_000_000


def test_the_pages_files_are_revalidated_and_it_has_a_strict_policy(server):
    assert "default-src 'none'" in server.http.get("/").headers["content-security-policy"]
    script = server.http.get("/static/main.js")
    assert script.headers["cache-control"] == "no-cache"
    assert (
        server.http.get("/static/main.js", headers={"If-None-Match": script.headers["etag"]}).status_code
        == 304
    )
    assert server.http.get("/static/missing.js").json()["error"]["code"] == "not_found"
