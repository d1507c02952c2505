"""Servers that are started with --search-url."""

import time

from pymilvus import MilvusClient


def test_replicas_copy_to_milvus_unasked_and_find_each_others_changes(
    launch, postgres_server, milvus_server, photos
):
    shared = {"database_url": postgres_server.new_database(), "search_url": milvus_server.url}
    client = MilvusClient(milvus_server.url)
    others = set(client.list_collections())
    first, second = launch(**shared), launch(**shared)
    first.wait_for(), second.wait_for()
    for name in ("cat", "car"):
        first.add("c", photos[name], id=name).raise_for_status()
        assert second.search("c", f"a {name}")[0]["id"] == name

    def copied():
        names = set(client.list_collections()) - others
        loaded = [
            name for name in names if client.list_indexes(name) and client.get_load_state(name)["state"] == 3
        ]
        return [entry for name in loaded for entry in client.query(name, "key > 0", ["key"])]

    deadline = time.monotonic() + 60
    while len(copied()) < 2:
        assert time.monotonic() < deadline, first.log + second.log
        time.sleep(0.1)
    second.http.delete("/v1/collections/c/images/cat").raise_for_status()
    assert [hit["id"] for hit in first.search("c", "a cat")] == ["car"]
    assert "Traceback" not in first.log + second.log
