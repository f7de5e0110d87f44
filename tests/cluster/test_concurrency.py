"""Replicas that race one another."""

import numpy as np

from tests.cluster.support import (
    BLOB,
    ask,
    at_once,
    checkpoints,
    keyed,
    new_session,
    patch,
    patched,
    replicas,
    through,
)
from tests.http.helpers import Wire, wait_until
from tests.programs.support import state, step, versions


def test_replicas_start_at_once_on_an_empty_database(url, sql):
    with replicas(url, 6) as servers:
        statuses = at_once(lambda server: ask(server, "PUT", "/v1/sessions/s").status, servers)
    assert sorted(statuses) == [200] * 5 + [201]
    assert sql("SELECT count(*) FROM tensord_format") == "1"


def test_increments_take_turns_and_are_seen_at_once_elsewhere(trio):
    session = new_session(*trio)
    session.put(x=np.array(0))

    def count(number):
        here, there = (through(session, trio[(number + shift) % 3]) for shift in (0, 1))
        values = []
        for _ in range(20):
            values.append(int(here.run([step("add_", input="x", other=1)], ["x"])["x"]))
            assert there.get("x") >= values[-1]
        return values

    assert sorted(np.concatenate(at_once(count, range(9)))) == list(range(1, 181))


def test_one_conditional_write_wins(trio):
    session = new_session(*trio)
    for _ in range(10):
        session.put(x=np.array(0))
        write = "PUT", session.tensor_path("x"), [1], {"If-Match": f'"{versions(session)["x"]}"'}
        statuses = at_once(lambda server, write=write: ask(server, *write).status, trio * 2)
        assert sorted(statuses) == [200] + [412] * 5


def test_twins_are_applied_once_and_get_one_reply(trio):
    def send_twins(key, *request):
        replies = at_once(lambda server: ask(server, *request, headers=keyed(key)).ok(), trio * 2)
        assert len({(reply.status, reply.body) for reply in replies}) == 1
        return replies[0]

    for turn in range(10):
        name = send_twins(f"create{turn}", "POST", "/v1/sessions").json()["name"]
        path = f"/v1/sessions/{name}"
        send_twins(f"upload{turn}", "PUT", f"{path}/tensors/x", [0] * 5000)
        send_twins(f"add{turn}", "POST", f"{path}/ops/add_", {"input": "x", "other": 1})
        assert ask(trio[0], "GET", f"{path}/tensors/x").json()["data"] == [1] * 5000
        send_twins(f"delete{turn}", "DELETE", path)


def test_a_delete_that_its_twin_overtakes_gets_the_twins_reply(tapped, tap, pair):
    session = new_session(tapped)
    tap.trap("hold", "FROM tensord_sessions WHERE name = $2")
    with Wire(tapped).head("DELETE", session.path, "Idempotency-Key: k") as wire:
        tap.await_trap()
        assert ask(pair[0], "DELETE", session.path, headers=keyed("k")).status == 204
        tap.release()
        assert wire.reply().status == 204


def test_checkpoints_of_two_replicas_race_with_their_writers(pair):
    session = new_session(*pair)
    session.put(x=BLOB)

    def churn(number):
        here = through(session, pair[number % 2])
        for turn in range(12):
            here.put(**{f"upload{number}": BLOB + turn})
            patch(here, count=3000)

    at_once(churn, range(4))
    wait_until(lambda: any(map(checkpoints, pair)))
    assert np.array_equal(session.get("x"), patched(BLOB, 48, count=3000))
    assert state(through(session, pair[0])) == state(through(session, pair[1]))


def test_writes_race_with_deletes_and_creates(trio):
    path = "/v1/sessions/flicker"
    requests = [("PUT", path), ("DELETE", path), ("PUT", f"{path}/tensors/x", [0] * 5000)]
    requests += [("GET", f"{path}/tensors/x")]

    def repeat(number):
        replies = [ask(trio[number % 3], *requests[number % 4]) for _ in range(40)]
        assert all(reply.status < 300 or reply.status == 404 for reply in replies), replies
        return [reply.status for reply in replies]

    statuses = np.array(at_once(repeat, range(8)))
    creations, deletions = np.sum(statuses[0::4] == 201), np.sum(statuses[1::4] == 204)
    assert creations - deletions == (ask(trio[0], "GET", path).status == 200)
