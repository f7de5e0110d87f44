"""Kills tensord under load, and checks that no write is lost, doubled or half applied."""

import argparse
import signal
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

from tests.cluster.crash.stores import Database, DatabaseWithBucket, Folder
from tests.cluster.crash.trial import Trial
from tests.support.postgres import Postgres
from tests.support.s3 import S3


@contextmanager
def sqlite():
    with tempfile.TemporaryDirectory() as folder:
        yield Folder(Path(folder) / "store")


@contextmanager
def postgresql():
    with Postgres() as postgres, closing(Database(postgres.url)) as store:
        yield store


@contextmanager
def s3():
    with (
        S3() as server,
        Postgres() as postgres,
        closing(DatabaseWithBucket(postgres.url, server)) as store,
    ):
        yield store


def show_progress(trial):
    if trial.kills % 50 == 0:
        print(f"  {trial.summary()}", flush=True)


def main():
    stores = {"sqlite": sqlite, "postgresql": postgresql, "s3": s3}
    parser = argparse.ArgumentParser(prog="scripts/crash-test", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="shared between the stores")
    parser.add_argument("--store", choices=stores, help="only this one")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its servers are stopped
    names = [options.store] if options.store else list(stores)
    for number, name in enumerate(names):
        began = time.monotonic()
        with stores[name]() as store:
            trial = Trial(store)
            trial.run(len(range(number, options.kills, len(names))), show_progress)
        seconds = time.monotonic() - began
        print(f"{name}: passed in {seconds:.0f} s, after {trial.summary()}", flush=True)


main()
