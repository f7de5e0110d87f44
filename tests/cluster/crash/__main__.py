"""Kills tensord under load, and checks that no write is lost, doubled or half applied."""

import argparse
import signal
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.cluster.crash.stores import Database, Folder
from tests.cluster.crash.trial import Trial
from tests.support.postgres import Postgres


@contextmanager
def sqlite():
    with tempfile.TemporaryDirectory() as folder:
        yield Folder(Path(folder) / "store")


@contextmanager
def postgresql():
    with Postgres() as postgres, closing(Database(postgres.url)) as store:
        yield store


def show_progress(trial):
    if trial.kills % 50 == 0:
        print(f"  {trial.summary()}", flush=True)


def main():
    stores = {"sqlite": sqlite, "postgresql": postgresql}
    parser = argparse.ArgumentParser(prog="scripts/crash-test", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="shared between the stores")
    parser.add_argument("--store", choices=stores, help="only this one")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its servers are stopped
    names = [options.store] if options.store else list(stores)
    for name in names:
        with stores[name]() as store:
            trial = Trial(store)
            trial.run(-(-options.kills // len(names)), show_progress)
        print(f"{name}: passed after {trial.summary()}", flush=True)


main()
