"""Real servers on a real PostgreSQL that stops or freezes."""

import time
from concurrent.futures import ThreadPoolExecutor, wait


def test_replicas_share_a_database_and_outlive_its_restart(launch, postgres_server, photos):
    url = postgres_server.new_database()
    first, second = [server.wait_for() for server in [launch(database_url=url), launch(database_url=url)]]
    for writer, reader, label, name in ((first, second, "dog", "1.jpg"), (second, first, "car", "2.jpg")):
        writer.add("shared", photos[label], id=name).raise_for_status()
        assert reader.search("shared", f"a {label}")[0]["id"] == name

    postgres_server.stop()
    try:
        refused = (
            first.add("shared", photos["sunflower"]),
            second.http.get("/v1/collections/shared/search?q=car"),
        )
        assert [(reply.status_code, "Retry-After" in reply.headers) for reply in refused] == [(503, True)] * 2
        assert all("cannot be reached" in reply.json()["error"]["message"] for reply in refused)
        assert first.caption(photos["car"]).status_code == 200
    finally:
        postgres_server.start()
    first.add("shared", photos["sunflower"], id="new").raise_for_status()
    assert second.search("shared", "a sunflower")[0]["id"] == "new"
    assert sorted(hit["id"] for hit in first.search("shared", "a photo")) == ["1.jpg", "2.jpg", "new"]

    postgres_server.stop()  # This time no request meets the outage, so every pooled connection is stale.
    postgres_server.start()
    second.add("shared", photos["dog"], id="newer").raise_for_status()
    assert len(first.search("shared", "a photo")) == 4
    assert "Traceback" not in first.log + second.log


def test_a_frozen_database_gets_503_while_captions_work(launch, postgres_server, photos):
    server = launch(database_url=postgres_server.new_database() + "?connect_timeout=2").wait_for()
    server.add("c", photos["dog"], id="dog").raise_for_status()
    with ThreadPoolExecutor(50) as clients, postgres_server.frozen():
        waiting = [clients.submit(server.http.get, "/v1/collections/c/search?q=dog") for _ in range(40)]
        waiting += [clients.submit(server.add, "c", photos["cat"], id=str(n)) for n in range(8)]
        time.sleep(0.3)
        assert server.caption(photos["car"] + bytes(2_000_000)).status_code == 200
        assert not all(request.done() for request in waiting[:40])
        assert not wait(waiting, timeout=15).not_done
        assert {request.result().status_code for request in waiting} == {503}
    assert [hit["id"] for hit in server.search("c", "a dog")] == ["dog"]
    assert "Traceback" not in server.log and server.log.count("connection timeout") <= 2
