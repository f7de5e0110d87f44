"""Disk quotas keep one tenant from filling the store."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pytest

from tests.durability.support import Store, noise, upload
from tests.http.helpers import MIB, Wire, info, npy, problem, wait_until
from tests.programs.support import rename, state, step
from tests.support.client import Session, pack

NAME = 512  # bytes that each tensor counts for


def token(tenant):
    return f"{tenant}-0123456789abcdef"


class Tenants:
    def __init__(self, store, tokens_file):
        self.store, self.tokens_file = store, tokens_file

    def grant(self, **quotas):
        lines = (f"{token(name)} {name} write {quota}\n" for name, quota in quotas.items())
        self.tokens_file.write_text("".join(lines))

    @contextmanager
    def serve(self, *flags):
        with (
            self.store.serve("--tokens-file", self.tokens_file, *flags) as self.server,
            ExitStack() as self.stack,
        ):
            yield self.server

    def session(self, tenant, name="s", **settings):
        """On a connection of its own."""
        client = self.stack.enter_context(closing(self.server.client(token(tenant))))
        session = Session(client, name)
        client.request("PUT", session.path, settings).ok()
        return session


@pytest.fixture
def tenants(store, tmp_path):
    return Tenants(store, tmp_path / "tokens")


def quota_of(session):
    return info(session.client)["limits"]["disk_quota"]


def assert_refused(reply):
    problem(reply, 507, "disk_full", "quota")


def fill_exactly(session, room):
    assert_refused(upload(session, "filler", noise(room - NAME + 1)))
    upload(session, "filler", noise(room - NAME)).ok()
    assert_refused(upload(session, "empty", noise(0)))


def test_a_quota_counts_the_bytes_and_names_of_every_durable_session(tenants):
    tenants.grant(ann="disk=2M", anna="disk=3M")
    with tenants.serve():
        tenants.session("ann", "scratch", durable=False).put(x=noise(3 * MIB))
        tenants.session("ann", "other").put(small=noise(100), large=noise(MIB))
        fill_exactly(tenants.session("ann"), MIB - 100 - 2 * NAME)
        fill_exactly(tenants.session("anna"), 3 * MIB)
    with tenants.serve():
        assert_refused(upload(tenants.session("ann"), "empty", noise(0)))
        tenants.session("ann", "other").delete()
        tenants.session("ann").put(x=noise(MIB))


def test_at_its_quota_a_tenant_can_do_all_but_grow(tenants):
    tenants.grant(ann="disk=2M")
    with tenants.serve():
        session = tenants.session("ann")
        session.put(x=noise(MIB), small=noise(8))
        fill_exactly(session, MIB - 8 - 2 * NAME)
        before = state(session)
        for route, body in [
            ("ops/append_", {"input": "x", "other": [1]}),
            ("ops/append_", {"input": "small", "other": [1]}),
            ("ops/clone", {"input": "x", "out": "twin"}),
            ("ops/cast", {"input": "x", "dtype": "int16", "out": "x"}),
            ("ops/zeros", {"shape": [2**36], "out": "x"}),
            ("tensors", pack({"x": noise(MIB), "small": noise(9)})),
        ]:
            assert_refused(session.client.request("POST", f"{session.path}/{route}", body))
        assert state(session) == before

        for seed in range(5):
            upload(session, "x", noise(MIB, seed)).ok()
        session.call("add_", input="x", other=1)
        session.call("index_add_", input="x", dim=0, index=[1], source=1)
        session.run([rename("x", "y"), step("neg", input="y", out="z"), step("delete", input="y")])
        session.call("delete", input="z")
        session.put(again=noise(MIB))


def test_writers_together_cannot_pass_a_quota(tenants):
    def fill(session):
        for number in range(1000):
            if (reply := upload(session, f"t{number}", noise(64 * 1024 - NAME))).status != 201:
                assert_refused(reply)
                return number

    tenants.grant(ann="disk=4M")
    with tenants.serve(), ThreadPoolExecutor(6) as pool:
        stored = sum(pool.map(fill, [tenants.session("ann", f"s{n}") for n in range(6)]))
        assert stored <= 64
        assert stored + fill(tenants.session("ann", "last")) == 64


def test_refused_uploads_do_not_stay_on_disk(tenants, store):
    tenants.grant(ann="disk=2M")
    with tenants.serve():
        session = tenants.session("ann")
        session.put(x=noise(3 * MIB // 2))
        for size in (MIB, MIB, 40 * MIB):
            assert_refused(upload(session, "y", noise(size)))
        assert store.size("blobs/*") < 4 * MIB
        wait_until(lambda: len(store.blobs()) == 1)


def test_uploads_in_progress_are_limited(tenants, store):
    """Each is larger than memory, so it goes to disk as it arrives."""
    tenants.grant(ann="disk=10M")
    body = npy(noise(9 * MIB))
    head = f"Authorization: Bearer {token('ann')}", f"Content-Length: {len(body)}"
    with tenants.serve("--max-memory", "8M") as server, ExitStack() as stack:
        path = tenants.session("ann").tensor_path("x")
        wires = [stack.enter_context(Wire(server)) for _ in range(5)]
        for wire in wires:
            wire.head("PUT", path, *head).send(body[:-1])
        assert store.size("blobs/*") <= 20 * MIB
        statuses = [wire.send(body[-1:]).reply().status for wire in wires]
        assert statuses[0] == 201 and statuses[-1] == 507


def test_old_versions_that_slow_downloads_keep_are_limited(tenants, store):
    """Each is larger than memory, so its download needs its blobs."""
    tenants.grant(ann="disk=20M", bob="disk=20M")
    array, bearer = noise(16 * MIB), f"Authorization: Bearer {token('ann')}"
    with tenants.serve("--max-memory", "16M") as server:
        session = tenants.session("ann")
        with ExitStack() as stack:
            for _ in range(6):
                if (reply := upload(session, "x", array)).status >= 400:
                    break
                wire = stack.enter_context(Wire(server))
                wire.request("GET", f"{session.tensor_path('x')}?format=raw", b"", bearer)
                assert wire.response().status == 200
            assert_refused(reply)
            wait_until(lambda: store.size("blobs/*") <= 3 * 20 * MIB)
            upload(tenants.session("bob"), "x", array).ok()
        wait_until(lambda: upload(session, "x", array).status == 200)


def test_downloads_of_a_current_version_take_nothing_from_a_quota(tenants):
    tenants.grant(ann="disk=20M")
    bearer = f"Authorization: Bearer {token('ann')}"
    with tenants.serve("--max-memory", "16M") as server, ExitStack() as stack:
        session = tenants.session("ann")
        upload(session, "x", noise(16 * MIB)).ok()
        for _ in range(4):
            wire = stack.enter_context(Wire(server))
            wire.request("GET", f"{session.tensor_path('x')}?format=raw", b"", bearer)
            assert wire.response().status == 200
        assert upload(session, "y", noise(MIB)).status == 201


def test_the_replies_of_keys_are_limited(tenants):
    tenants.grant(ann="disk=1M")
    program = {"steps": [step("add_", input="x", other=1)], "return": ["x"]}
    with tenants.serve():
        session = tenants.session("ann")
        session.put(x=np.zeros(60_000, np.uint8))

        def send_all():
            request = "POST", f"{session.path}/run?format=raw", program
            keys = ({"Idempotency-Key": f"k{number}"} for number in range(25))
            return [session.client.request(*request, key).status for key in keys]

        assert send_all() == [200] * 25
        assert send_all() == [200] * 17 + [409] * 8
        assert (session.get("x") == 25).all()


def test_several_tenants_share_half_of_max_disk(tenants):
    tenants.grant(ann="", bob="8M", cy="8M disk=5M")
    with tenants.serve("--max-disk", "12M"):
        for tenant, quota in {"ann": 2 * MIB, "bob": 2 * MIB, "cy": 5 * MIB}.items():
            assert quota_of(tenants.session(tenant)) == quota
            fill_exactly(tenants.session(tenant), quota)


def test_by_default_one_of_several_tenants_cannot_fill_the_disk(small_disk, tmp_path):
    tenants = Tenants(Store(small_disk / "store"), tmp_path / "tokens")
    tenants.grant(hog="8M", modest="")
    with tenants.serve():
        hog = tenants.session("hog")
        quota = quota_of(hog)
        assert 2 * MIB < quota <= 4 * MIB
        replies = (upload(hog, f"t{number}", noise(MIB // 4)) for number in range(100))
        assert_refused(next(reply for reply in replies if reply.status != 201))
        tenants.session("modest").put(x=noise(2 * MIB))
    with tenants.serve():
        assert abs(quota_of(tenants.session("hog")) - quota) < MIB // 8


def test_a_tenant_that_is_alone_has_max_disk_or_no_quota(store):
    with store.serve("--max-disk", "2M") as server:
        fill_exactly(server.create("s"), 2 * MIB)
    with store.serve() as server:
        assert quota_of(server.session("s")) is None
        server.session("s").put(x=noise(3 * MIB))


def test_a_reload_changes_the_quotas(tenants):
    def reload(quota, **quotas):
        tenants.grant(**quotas)
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: quota_of(session) == quota)

    tenants.grant(ann="disk=1M")
    with tenants.serve("--max-disk", "8M") as server:
        session = tenants.session("ann")
        assert_refused(upload(session, "x", noise(3 * MIB)))
        reload(4 * MIB, ann="disk=4M")
        upload(session, "x", noise(3 * MIB)).ok()
        reload(2 * MIB, ann="", bob="")
        assert_refused(upload(session, "y", noise(1)))
        assert np.array_equal(session.get("x"), noise(3 * MIB))
        reload(8 * MIB, ann="")
        fill_exactly(session, 5 * MIB - NAME)


def test_a_tenant_that_is_over_a_lowered_quota_can_still_write_without_growing(tenants):
    tenants.grant(ann="disk=8M")
    with tenants.serve():
        tenants.session("ann").put(x=noise(3 * MIB), y=noise(MIB))
    tenants.grant(ann="disk=1M")
    with tenants.serve():
        session = tenants.session("ann")
        session.call("add_", input="x", other=1)
        session.call("delete", input="y")
        assert_refused(upload(session, "x", noise(3 * MIB, 1)))  # larger than the whole quota
        upload(session, "x", noise(MIB, 2)).ok()
        assert np.array_equal(session.get("x"), noise(MIB, 2))
