"""Keeps one server under a mixed load, and checks its answers, its memory and its descriptors."""

import argparse
import collections
import json
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.durability.support import Store
from tests.http.helpers import MIB, wait_until
from tests.soak.actors import Counter, cast, check_what_is_kept
from tests.soak.site import Site
from tests.support.settings import SEED

CORES = 0.5  # for the clients and the server together
EARLY, LAST = (0.2, 0.4), (0.8, 1.0)  # as fractions of the run
RESIDENT_TOLERANCE = 0.1
DESCRIPTOR_TOLERANCE = 4

Sample = collections.namedtuple("Sample", "progress resident descriptors")


def run_load(site, actors, seconds):
    """Returns the samples, and how often each action ran. Raises an actor's failure."""
    may_go, must_stop = threading.Event(), threading.Event()

    def perform(actor):
        done = collections.Counter()
        while may_go.wait() and not must_stop.wait(actor.rest_seconds):
            done[actor.act()] += 1
        return done

    def processor_seconds():
        return time.process_time() + site.processor_seconds()

    samples, began, spent_before = [], time.monotonic(), processor_seconds()
    with ThreadPoolExecutor(len(actors)) as pool:
        threads = [pool.submit(perform, actor) for actor in actors]
        try:
            while (elapsed := time.monotonic() - began) < seconds:
                if site.server.process.poll() is not None or any(t.done() for t in threads):
                    break
                if processor_seconds() - spent_before < CORES * elapsed:
                    may_go.set()
                else:
                    may_go.clear()
                resident = site.server.memory("VmRSS") / MIB
                samples.append(Sample(elapsed / seconds, resident, site.descriptors()))
                time.sleep(0.05)
        finally:
            must_stop.set()
            may_go.set()
    return samples, sum((thread.result() for thread in threads), collections.Counter())


def median(samples, field, window):
    start, end = window
    return statistics.median(getattr(s, field) for s in samples if start <= s.progress < end)


def report_growth(samples):
    """Prints the figures, and returns the faults."""
    faults = []
    for field, unit in [("resident", "resident MiB"), ("descriptors", "open descriptors")]:
        early, last = (median(samples, field, window) for window in (EARLY, LAST))
        allowed = early * RESIDENT_TOLERANCE if field == "resident" else DESCRIPTOR_TOLERANCE
        peak = max(getattr(sample, field) for sample in samples)
        tenths = [median(samples, field, (i / 10, (i + 1) / 10)) for i in range(10)]
        print(f"{unit}: early {early:.1f}, last {last:.1f}, peak {peak:.1f}")
        print("  by tenth of the run:", *(f"{value:.1f}" for value in tenths))
        if last > early + allowed:
            faults.append(f"{unit} grew from {early:.1f} to {last:.1f}, by over {allowed:.1f}")
    return faults


def report_server(site):
    """Prints what the server counted, and returns the faults."""
    client = site.client("reader")

    def metric(name, labels=""):
        return int(site.metric(client, name, labels))

    wait_until(lambda: metric("requests_in_flight") <= 1)  # the scrape itself
    print(f"requests: {metric('requests_total')}")
    for label, pattern in [("2xx", "2"), ("4xx", "4(?!99)"), ("unanswered", "499"), ("5xx", "5")]:
        print(f"  {label}:", metric("requests_total", f'status="{pattern}'))
    for operation in ("commit", "checkpoint", "load"):
        print(f"{operation}s:", metric("store_operations_total", f'"{operation}",result="ok"'))
    print(f"evictions: {metric('store_evictions_total')}")

    # These also cover the requests whose clients did not stay for the reply.
    entries = map(json.loads, site.server.log().splitlines())
    errors = [entry["message"] for entry in entries if entry["level"] == "error"]
    faults = [f"logged: {error}" for error in errors if "old tokens stay in force" not in error]
    if count := metric("requests_total", 'status="5(?!03|04|07)'):
        faults.append(f"{count} replies had a 5xx status other than 503, 504 and 507")
    if (count := metric("requests_total", 'status="503') - metric("errors_total", "cancelled")) > 0:
        faults.append(f"{count} replies were 503s for another reason than a client's leaving")
    if count := metric("store_operations_total", '(commit|checkpoint)",result="failed"'):
        faults.append(f"{count} commits or checkpoints failed")
    return faults


def soak(site, seconds):
    with site.start():
        actors = cast(site, SEED)
        samples, done = run_load(site, actors, seconds)
        for action, count in sorted(done.items()):
            print(f"{count:9} {action.replace('_', ' ')}")
        faults = report_server(site) + report_growth(samples)
        print(f"processor seconds: server {site.processor_seconds():.0f}, ", end="")
        print(f"clients {time.process_time():.0f}")
        check_what_is_kept(site, actors)
    with site.start():
        check_what_is_kept(site, actors)
    Store(site.folder / "store").assert_intact()
    increments = sum(actor.acknowledged for actor in actors if isinstance(actor, Counter))
    print(f"All tensors and {increments} increments were intact, before and after a restart.")
    return faults


def main():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("minutes", nargs="?", type=float, default=20)
    minutes = parser.parse_args().minutes
    if not minutes >= 0.1:
        parser.error("the shortest run is 0.1 minutes")
    with tempfile.TemporaryDirectory(prefix="tensord-soak-") as folder:
        faults = soak(Site(folder), minutes * 60)
    print(*(f"FAILED: {fault}" for fault in faults) if faults else ["Passed."], sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
