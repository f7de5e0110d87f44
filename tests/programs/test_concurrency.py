"""Programs are isolated: no reader sees half of one, or any of one that fails."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests.programs.support import not_small, post, rename, step
from tests.support.client import Refused, Session

WRITERS, ROUNDS = 2, 30

# Whole, it leaves every element of `up`, of `-down` and of `ticks` at the length of `log`.
TICK = [
    step("add_", input="up", other=1),
    step("index_add_", input="ticks", dim=0, index=[0], source=1),
    rename("down", "aside"),
    step("append_", input="log", other=[1]),
    step("sub", input="aside", other=1, out="down"),
    step("delete", input="aside"),
    step("index_add_", input="ticks", dim=0, index=[1], source=1),
]
FAILING_TICK = [
    *TICK[:2],
    step("add", input="ticks", other=2, to="too far"),
    step("take", input="ticks", index="too far", out="never"),
]


def on_own_connection(server, session, work):
    with closing(server.client()) as client:
        return work(Session(client, session.name))


def count_ticks(tensors):
    assert set(tensors) == {"up", "down", "ticks", "log"}
    counts = np.concatenate([tensors["up"], -tensors["down"], tensors["ticks"]])
    assert (counts == len(tensors["log"])).all()
    return len(tensors["log"])


def read_by_program(session):
    return count_ticks(session.run([], ["up", "down", "ticks", "log"]))


def read_by_download(session):
    return count_ticks(session.snapshot())


def read_one_tensor(session):
    first, second = session.get("ticks")
    assert first == second
    return first


def write(session):
    for _ in range(ROUNDS):
        session.run(TICK)
        with pytest.raises(Refused, match="index_out_of_range"):
            session.run(FAILING_TICK)


@pytest.mark.parametrize("size", [8, pytest.param(150_000, marks=not_small)])
def test_readers_never_see_half_a_program(server, session, size):
    zeros = np.zeros(size, np.int32)
    session.put(up=zeros, down=zeros, ticks=np.zeros(2, np.int64), log=zeros[:0])
    written = threading.Event()

    def watch(read):
        def work(own):
            seen = []
            while not written.is_set():
                seen.append(read(own))
            return [*seen, read(own)]

        return work

    watchers = [watch(read) for read in (read_by_program, read_by_download, read_one_tensor)]
    with ThreadPoolExecutor(len(watchers) + WRITERS) as pool:
        readers = [pool.submit(on_own_connection, server, session, work) for work in watchers]
        writers = [pool.submit(on_own_connection, server, session, write) for _ in range(WRITERS)]
        try:
            for writer in writers:
                writer.result()
        finally:
            written.set()
    for reader in readers:
        seen = reader.result()
        assert seen == sorted(seen)
        assert seen[-1] == WRITERS * ROUNDS


def test_a_condition_admits_one_writer_for_each_version(server, session):
    session.put(counter=np.array(0))
    racers = 4
    all_have_read = threading.Barrier(racers, timeout=120)

    def race(own):
        wins = 0
        for _ in range(ROUNDS):
            version = own.client.request("GET", own.tensor_path("counter")).headers["ETag"]
            all_have_read.wait()
            try:
                increment = [step("add_", input="counter", other=1)]
                post(own, increment, conditions={"counter": version.strip('"')})
                wins += 1
            except Refused as refused:
                assert refused.status == 412
            all_have_read.wait()
        return wins

    with ThreadPoolExecutor(racers) as pool:
        races = [pool.submit(on_own_connection, server, session, race) for _ in range(racers)]
    assert sum(finished.result() for finished in races) == session.get("counter") == ROUNDS
