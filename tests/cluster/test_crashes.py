"""Sixteen kills on each store; scripts/crash-test makes more."""

import shutil
from contextlib import closing

import numpy as np
import pytest

from tests.cluster.crash.ledger import WRITERS, Ledger, state_after, table_after
from tests.cluster.crash.stores import Database, DatabaseWithBucket, Folder
from tests.cluster.crash.trial import Trial

KILLS = 16


def test_kills_on_sqlite_and_that_a_lost_write_would_be_noticed(tmp_path):
    store, earlier = Folder(tmp_path / "store"), tmp_path / "earlier"

    def copy_once(_trial):
        if not earlier.exists():  # just after a kill, so nothing is writing to it
            shutil.copytree(store.place, earlier)

    trial = Trial(store)
    trial.run(KILLS, copy_once)
    store.place = earlier
    with pytest.raises(AssertionError, match="an acknowledged write is missing"):
        trial.audit()


def test_kills_on_postgresql(url):
    with closing(Database(url)) as store:
        Trial(store).run(KILLS)


def test_kills_on_postgresql_with_a_bucket(url, s3):
    with closing(DatabaseWithBucket(url, s3)) as store:
        Trial(store).run(KILLS)


JOURNAL = np.arange(2 * WRITERS)
BEFORE_A_TRANSFER = state_after(JOURNAL[1:])


@pytest.mark.parametrize(
    ("snapshot", "complaint"),
    [
        (state_after(np.append(JOURNAL, 0)), "applied twice"),
        (state_after(JOURNAL[1:]), "an earlier write is missing"),
        (state_after(JOURNAL[:-1]), "an acknowledged write is missing"),
        (state_after(np.arange(4 * WRITERS)), "never sent"),
        (state_after(JOURNAL[[1, 0, *JOURNAL[2:]]]), "went back"),
        (state_after(JOURNAL) | {"account0": BEFORE_A_TRANSFER["account0"]}, "half applied"),
        *(
            (state_after(JOURNAL) | {name: state_after(JOURNAL[:WRITERS])[name]}, "half applied")
            for name in ("table", "grid", "log", "copy", "upload")
        ),
        (state_after(JOURNAL) | {"moved": state_after(JOURNAL)["copy"]}, "half applied"),
        (state_after(JOURNAL) | {"incoming": state_after(JOURNAL)["upload"]}, "half applied"),
    ],
)
def test_the_check_can_fail(snapshot, complaint):
    ledger = Ledger()
    for write_id in JOURNAL:
        ledger.acknowledge(write_id, write_id + 1)
    ledger.check(lambda: state_after(JOURNAL))
    with pytest.raises(AssertionError, match=complaint):
        ledger.check(lambda: snapshot)


def test_the_check_of_a_single_tensor_can_fail():
    ledger = Ledger()
    for write_id in JOURNAL:
        ledger.acknowledge(write_id, write_id + 1)
    ledger.check_one("table", lambda: table_after(3))
    for turns in (1, 2, 4):
        with pytest.raises(AssertionError, match="stale, or holds what was never written"):
            ledger.check_one("table", lambda turns=turns: table_after(turns))
    with pytest.raises(AssertionError, match="went back"):
        ledger.check(lambda: state_after(JOURNAL))
