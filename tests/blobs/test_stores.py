"""tensord with its blobs in a bucket, beside SQLite or PostgreSQL."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import count
from threading import Event
from urllib.parse import quote

import numpy as np
import pytest

from tests.cluster.support import (
    BLOB,
    ask,
    at_once,
    checkpoints,
    messages,
    new_session,
    patch,
    patched,
    refusal_to_start,
    run_command,
    through,
)
from tests.durability.support import Store
from tests.http.helpers import MIB, npy, problem, wait_until
from tests.programs.support import bits, state
from tests.support.client import Session
from tests.support.s3 import S3
from tests.support.server import Server

OWNER = "blobs/owner"
STRAY = "blobs/00000000000abc02"  # a blob's name, which no row has
only_on_a_folder = pytest.mark.parametrize("place", ["sqlite"], indirect=True)


class Site:
    """A store, and the bucket that it is given."""

    def __init__(self, place, s3):
        self.place, self.s3, self.bucket = place, s3, s3.new_bucket()
        self.url = f"s3://{self.bucket}/blobs"

    @contextmanager
    def serve(self, *flags, env=None, place=None):
        env = env or self.s3.env()
        with Server("--blobs", self.url, *flags, store=place or self.place, env=env) as server:
            yield server
            assert_no_secret(server.log(), env)

    def command(self, *arguments):
        done = run_command(*arguments, "--store", self.place, env=self.s3.env())
        assert_no_secret(done.stdout + done.stderr, self.s3.env())
        return done

    def refusal(self, *flags, env=None):
        env = env or self.s3.env()
        said = refusal_to_start("--store", self.place, *flags, env=env)
        assert_no_secret(said, env)
        return said

    def blobs(self):
        """Their sizes, by key."""
        return {key: size for key, size in self.s3.list(self.bucket).items() if key != OWNER}

    def fill(self):
        """A session, and the state that it is in."""
        with self.serve() as server:
            session = new_session(server)
            session.put(x=BLOB, small=np.arange(3))
            patch(session, count=5)
            return session, state(session)


def assert_no_secret(text, env):
    secrets = [env["AWS_SECRET_ACCESS_KEY"], env["AWS_SESSION_TOKEN"], "Signature="]
    for secret in filter(None, secrets):
        assert secret not in text
        assert quote(secret, safe="") not in text


@pytest.fixture(params=["sqlite", "postgresql"])
def place(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "store"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def site(place, s3):
    return Site(place, s3)


def upload(session, name, array):
    return session.client.request("PUT", session.tensor_path(name), npy(array))


def test_tensors_go_to_the_bucket_come_back_and_leave_it(site, rng):
    sizes = [(128 << 10) - 1, 128 << 10, (512 << 10) + 1, 16 * MIB + 1]
    arrays = {f"x{size}": rng.integers(0, 256, size, np.uint8) for size in sizes}
    with site.serve() as server:
        session = new_session(server)
        session.put(**arrays)
        session.call("clone", input=f"x{sizes[-1]}", out="twin")
        assert sum(site.blobs().values()) == sum(sizes[1:])
    arrays["twin"] = arrays[f"x{sizes[-1]}"]

    with site.serve("--max-memory", "8M") as server:
        session = through(session, server)
        arrays["spooled"] = rng.integers(0, 256, 9 * MIB, np.uint8)
        upload(session, "spooled", arrays["spooled"]).ok()
        session.put(grown=BLOB)
        session.store("append_", input="grown", other=BLOB[:20_000])
        wait_until(lambda: checkpoints(server))
        arrays["grown"] = np.concatenate([BLOB, BLOB[:20_000]])

    with site.serve() as server:
        session = through(session, server)
        part = ask(server, "GET", f"{session.tensor_path('twin')}?format=raw&slice=-3:").ok()
        assert part.body == arrays["twin"][-3:].tobytes()
        assert state(session)[0] == {name: bits(array) for name, array in arrays.items()}
        session.delete()
        wait_until(lambda: not site.blobs())
    assert list(site.s3.list(site.bucket)) == [OWNER]


def test_throttling_errors_and_broken_connections_are_retried(site, proxy):
    with site.serve(env=proxy.env) as server:
        wait_until(lambda: any("list-type" in seen.target for seen in proxy.seen))
        session = new_session(server)
        for name, faults in {"x": ["slow-down", "internal"], "y": ["too-many", "lose"]}.items():
            proxy.script += faults
            session.put(**{name: BLOB})
            assert not proxy.script
    with site.serve(env=proxy.env) as server:
        for name, faults in {"x": ["slow-down", "cut"], "y": ["internal", "drop"]}.items():
            left = list(faults)
            proxy.fault = lambda seen, left=left: (
                left.pop() if left and "range" in seen.headers else None
            )
            assert np.array_equal(through(session, server).get(name), BLOB)
            assert not left
    assert list(site.blobs().values()) == [BLOB.nbytes] * 2


@pytest.mark.parametrize(
    ("place", "fault"), [("sqlite", "internal"), ("postgresql", "denied")], indirect=["place"]
)
def test_a_bucket_that_keeps_failing_is_a_503_that_changes_nothing(site, proxy, fault):
    session, before = site.fill()
    with site.serve("--log-level", "debug", env=proxy.env) as server:
        session = through(session, server)
        session.put(resident=BLOB)
        proxy.fault = fault  # whose answer repeats the request's signature
        requests = [
            ("GET", session.tensor_path("x")),
            ("PUT", session.tensor_path("x"), npy(-BLOB)),
            ("POST", f"{session.path}/ops/neg_", {"input": "resident"}),
        ]
        for reply in at_once(lambda request: ask(server, *request), requests):
            problem(reply, 503, "store_unavailable")
            assert_no_secret(reply.body.decode(), proxy.env)
        assert session.get("small").tolist() == [0, 1, 2]
        session.put(tick=np.array(0))

        proxy.fault = None
        assert np.array_equal(session.get("resident"), BLOB)
        for name in ("resident", "tick"):
            session.call("delete", input=name)
        assert state(session) == before
        assert messages(server, {"internal": "InternalError", "denied": "AccessDenied"}[fault])
        wait_until(lambda: len(site.blobs()) == 1)


def test_wrong_credentials_stop_the_start_and_are_not_shown(site, proxy):
    wrong = site.s3.env() | {"AWS_SECRET_ACCESS_KEY": "not/the+secret"}
    assert "SignatureDoesNotMatch" in site.refusal("--blobs", site.url, env=wrong)
    proxy.fault = "denied"
    temporary = proxy.env | {"AWS_SESSION_TOKEN": "a/session+token"}
    assert "AccessDenied" in site.refusal("--blobs", site.url, env=temporary)
    assert proxy.seen[-1].headers["x-amz-security-token"] == "a/session+token"


def test_the_s3_server_is_killed_under_load(tmp_path, postgres):
    """Writers replace and rewrite tensors, on both kinds of store and under a tight budget."""
    stopping, outcomes = Event(), [[] for _ in range(4)]

    def write(server, number):
        with closing(server.client()) as client:
            session, value = client.session(), 0
            session.put(x=BLOB)
            for turn in count():
                if stopping.is_set():
                    return session.name, value
                add = f"{session.path}/ops/add_", {"input": "x", "other": 1}
                is_add = turn % 2
                reply = (
                    client.request("POST", *add)
                    if is_add
                    else upload(session, "x", BLOB + value + 1)
                )
                if reply.status >= 300:
                    problem(reply, 503, "store_unavailable")
                value += reply.status < 300
                outcomes[number].append(reply.status)

    def await_each(status):
        marks = [len(statuses) for statuses in outcomes]
        wait_until(
            lambda: (
                any(writer.done() for writer in writers)
                or all(
                    status in statuses[mark:]
                    for statuses, mark in zip(outcomes, marks, strict=True)
                )
            )
        )

    with S3() as s3:
        sites = [Site(place, s3) for place in (tmp_path / "store", postgres.new_database())]
        tight = "--max-memory", "8M"
        with (
            sites[0].serve(*tight) as a,
            sites[1].serve(*tight) as b,
            ThreadPoolExecutor(4) as pool,
        ):
            writers = [pool.submit(write, server, n) for n, server in enumerate([a, b] * 2)]
            try:
                await_each(200)
                s3.kill()
                await_each(503)
                s3.start()
                await_each(200)
            finally:
                stopping.set()
        written = [writer.result() for writer in writers]
        for number, site in enumerate(sites):
            assert site.command("verify").returncode == 0
            with site.serve() as server, closing(server.client()) as client:
                for name, value in written[number::2]:
                    assert np.array_equal(Session(client, name).get("x"), BLOB + value)
        assert all(503 in statuses for statuses in outcomes)


def test_old_orphans_are_deleted_and_nothing_else_is(site, proxy):
    session, before = site.fill()
    others = ["blobs/notes", "blobs/00000000000ABC02", f"{STRAY}0", "blobs2/00000000000abc02"]
    kept = {*site.blobs(), *others}
    for key in [STRAY, *others]:
        site.s3.put(site.bucket, key, b"bytes")
    with site.serve(env=proxy.env):
        wait_until(lambda: any("list-type" in seen.target for seen in proxy.seen))
    assert set(site.blobs()) == {*kept, STRAY}, "it is young"
    with site.serve("--orphan-age", "0.5") as server:
        wait_until(lambda: STRAY not in site.blobs())
        assert state(through(session, server)) == before
    assert set(site.blobs()) == kept


@only_on_a_folder
def test_orphans_are_found_past_the_first_page(site, proxy):
    site.fill()
    early = [f"blobs/00-not-a-blob-{number}" for number in range(1000)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: site.s3.put(site.bucket, key, b""), [STRAY, *early]))
    with site.serve("--orphan-age", "0.5", env=proxy.env):
        wait_until(lambda: site.s3.get(site.bucket, STRAY) is None)
    assert any("continuation-token" in seen.target for seen in proxy.seen)
    assert len(site.blobs()) == len(early) + 1


def test_another_store_is_refused_the_prefix(site, tmp_path):
    site.fill()
    objects, marker = site.s3.list(site.bucket), site.s3.get(site.bucket, OWNER)
    said = refusal_to_start("--store", tmp_path / "other", "--blobs", site.url, env=site.s3.env())
    assert "another store" in said
    assert (site.s3.list(site.bucket), site.s3.get(site.bucket, OWNER)) == (objects, marker)


def copy_of(place, how, postgres):
    if how == "files":
        return shutil.copytree(place, place.with_name("copy"))
    if how == "template":
        name = place.rpartition("/")[2]
        postgres.sql(f"CREATE DATABASE copy_of_{name} TEMPLATE {name}")
        return postgres.url_of(f"copy_of_{name}")
    url, dump = postgres.new_database(), postgres.client("pg_dump", "--format=custom", place)
    postgres.client("pg_restore", "--exit-on-error", "--dbname", url, stdin=dump)
    return url


@pytest.mark.parametrize(
    ("place", "how"),
    [("sqlite", "files"), ("postgresql", "dump"), ("postgresql", "template")],
    indirect=["place"],
)
def test_a_copy_changes_nothing_until_it_is_given_the_prefix(site, postgres, how):
    session, before = site.fill()
    copy = copy_of(site.place, how, postgres)
    with site.serve() as original:
        later = new_session(original)
        later.put(x=-BLOB)
    blobs = site.blobs()

    with site.serve("--orphan-age", "0.5", place=copy) as server:
        assert messages(server, "this store is a copy")
        session = through(session, server)
        problem(upload(session, "y", BLOB), 503, "store_unavailable", "copy")
        assert state(session) == before
        session.call("delete", input="x")
        wait_until(lambda: blob_rows(copy, postgres) == 0)
        assert site.blobs() == blobs
        assert site.command("verify").returncode == 0

        site.s3.delete(site.bucket, OWNER)
        upload(session, "y", BLOB[:20_000]).ok()
        wait_until(lambda: list(site.blobs().values()) == [BLOB[:20_000].nbytes])
    with site.serve(place=copy) as server:
        assert not messages(server, "this store is a copy")
        assert np.array_equal(through(session, server).get("y"), BLOB[:20_000])


def blob_rows(place, postgres):
    query = "SELECT count(*) FROM tensord_blobs"
    return (
        int(postgres.sql(query, place)) if isinstance(place, str) else Store(place).sql(query)[0][0]
    )


def test_a_store_gains_a_bucket_then_needs_it_and_can_move_it(site):
    with Server(store=site.place) as server:
        session = new_session(server)
        session.put(x=BLOB, old=-BLOB)
    with site.serve() as server:
        session = through(session, server)
        assert not site.blobs()
        patch(session, count=BLOB.size // 7)  # so that one of its two chunks moves
        wait_until(lambda: checkpoints(server))
        session.put(new=2 * BLOB)
        assert sorted(site.blobs().values()) == [512 << 10, BLOB.nbytes]
    assert f"--blobs {site.url}" in site.refusal()

    moved = site.s3.new_bucket()
    assert "copy all its objects" in site.refusal("--blobs", f"s3://{moved}/elsewhere")
    for key in site.s3.list(site.bucket):
        site.s3.put(moved, key.replace("blobs", "elsewhere"), site.s3.get(site.bucket, key))
        site.s3.delete(site.bucket, key)
    site.url = f"s3://{moved}/elsewhere"
    with site.serve() as server:
        expected = {"x": patched(BLOB, count=BLOB.size // 7), "old": -BLOB, "new": 2 * BLOB}
        assert state(through(session, server))[0] == {n: bits(a) for n, a in expected.items()}
    assert site.command("verify").returncode == 0


@pytest.mark.parametrize("damage", ["flipped", "short", "missing"])
def test_verify_and_reads_notice_a_damaged_object(site, damage):
    session, _ = site.fill()
    assert "no damage" in site.command("verify").stdout
    (key,) = site.blobs()
    data = site.s3.get(site.bucket, key)
    if damage == "missing":
        site.s3.delete(site.bucket, key)
    else:
        site.s3.put(site.bucket, key, data[:-1] + b"\xff" * (damage == "flipped"))
    objects = site.s3.list(site.bucket)
    verified = site.command("verify")
    assert (verified.returncode, site.s3.list(site.bucket)) == (1, objects)
    assert session.name in verified.stdout
    with site.serve() as server:
        problem(ask(server, "GET", session.tensor_path("x")), 503, "session_damaged", "'x'")
        assert through(session, server).get("small").size == 3


@only_on_a_folder
def test_a_backup_stands_alone_and_can_take_a_bucket_of_its_own(site, tmp_path):
    session, before = site.fill()
    with site.serve() as server:
        done = site.command("backup", tmp_path / "backup")
        assert done.returncode == 0, done
        through(session, server).delete()
        wait_until(lambda: not site.blobs())
    assert run_command("verify", "--store", tmp_path / "backup").returncode == 0
    with Server(store=tmp_path / "backup") as server:
        assert state(through(session, server)) == before

    restored = Site(tmp_path / "backup", site.s3)
    with restored.serve() as server:
        assert state(through(session, server)) == before
        through(session, server).put(y=BLOB)
    assert list(restored.blobs().values()) == [BLOB.nbytes]
    assert restored.command("verify").returncode == 0
