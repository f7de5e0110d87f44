"""The Python client's sessions, errors, connections and retries."""

import os
import pickle
import ssl
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

import tensord
from tests.support.server import Server


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("tensord._transport.time", type("time", (), {"sleep": taken.append}))
    return taken


@pytest.fixture
def counter_through(proxy, shop, pauses):
    shop["count"] = 0

    return lambda plan, **options: through(proxy, plan, shop, **options)["count"]


def through(proxy, plan, session, **options):
    return tensord.Client(f"{proxy.url}/{plan}", **options).existing_session(session.name)


def test_sessions(remote):
    name = "a/b?c#d é"
    assert remote.session(name, ttl_seconds=500).info().ttl_seconds == 500
    assert remote.session(name).info().ttl_seconds == 500
    assert remote.session(name, ttl_seconds=None).info().ttl_seconds is None
    assert remote.session(name).info() in remote.sessions()
    with pytest.raises(tensord.ConflictError):
        remote.session(name, durable=not remote.session(name).info().durable)
    remote.delete_session(name)
    with pytest.raises(tensord.NotFoundError) as seen:
        remote.existing_session(name).info()
    assert pickle.loads(pickle.dumps(seen.value)).code == "session_not_found"


def test_files_and_long_lists(shop, tmp_path):
    arrays = {f"t+{number} &": np.array([number]) for number in range(1100)}
    safetensors.numpy.save_file(arrays, tmp_path / "file")
    assert len(shop.import_file(tmp_path / "file")) == 1100
    assert [each.name for each in shop.tensors()] == sorted(arrays)
    assert shop.export() == arrays


def test_put_converts_or_refuses(shop):
    assert shop.put("x", [1, 2], dtype=np.float16).dtype == "float16"
    with pytest.raises(tensord.InvalidRequestError, match="300"):
        shop.put("x", [300], dtype="uint8")


def test_progress(shop):
    array, up, down = np.arange(2_000_000.0), [], []
    shop.put("x", array, on_upload=lambda *counts: up.append(counts))
    assert np.array_equal(shop["x"].numpy(on_download=lambda *counts: down.append(counts)), array)
    for reports in (up, down):
        assert len(reports) > 3
        assert reports == sorted(set(reports))
        assert reports[-1][0] == reports[-1][1] >= array.nbytes


def test_tokens_and_limits():
    with Server("--token", "t" * 16, "--max-request", "1M") as server:
        with pytest.raises(tensord.AccessDeniedError):
            tensord.Client(server.url).info()
        session = tensord.Client(server.url, token="t" * 16 + "\n").session()
        for size in (2 << 20, 2 << 30):  # the server does not wait for the end of the larger
            with pytest.raises(tensord.LimitExceededError, match="max-request"):
                session["x"] = np.zeros(size, np.uint8)


def test_a_deadline(server):
    impatient = tensord.Client(server.url, timeout=0.001)
    with pytest.raises(tensord.DeadlineExceededError):
        impatient.rand([20_000_000]).sort().values.sum().item()


def test_one_connection_serves_until_it_is_closed(proxy, counter_through, pauses):
    counter = counter_through("pass,pass,hang-up", retries=0)
    for _ in range(3):
        counter.add_(1)
    time.sleep(0.1)
    assert counter.add_(1).item() == 4
    ports = [request["port"] for request in proxy.seen["pass,pass,hang-up"]]
    assert ports[0] == ports[1] == ports[2] != ports[3] == ports[4]


def test_threads_share_a_client(shop):
    shop["count"] = 0
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(shop["count"].add_, range(200)))
    assert shop["count"].item() == sum(range(200))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_opens_its_own_connection(proxy, counter_through):
    counter = counter_through("pass").add_(1)
    if (child := os.fork()) == 0:
        try:
            counter.add_(1)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert counter.item() == 2
    first, forked, last = (request["port"] for request in proxy.seen["pass"])
    assert first == last != forked


def test_data_that_changes_between_attempts(proxy, shop, monkeypatch):
    array = np.zeros(3)
    monkeypatch.setattr("tensord._transport.pause", lambda *_: array.fill(1) or 0)
    with pytest.raises(tensord.AlreadyAppliedError):
        through(proxy, "lose", shop).put("x", array)
    assert shop["x"].tolist() == [0, 0, 0]


def test_an_import_is_a_write_and_waits_as_it_is_told(proxy, shop, pauses, tmp_path):
    safetensors.numpy.save_file({"x": np.ones(1)}, tmp_path / "file")
    through(proxy, "wait", shop).import_file(tmp_path / "file")
    assert pauses == [3]
    assert all(request["key"] for request in proxy.seen["wait"])


def test_a_callbacks_error_is_not_the_networks(shop):
    def report(done, total):
        raise BrokenPipeError

    with pytest.raises(RuntimeError, match="callback"):
        shop.put("x", np.ones(10), on_upload=report)


def test_https(secure, pauses):
    url, certificate, token = secure
    with pytest.raises(tensord.UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
        tensord.Client(url, token=token).session()
    trust = ssl.create_default_context(cafile=certificate)
    assert tensord.Client(url, token=token, ssl_context=trust).session().tensors() == []


def test_a_server_that_is_away(pauses, refusing_port):
    url = f"http://127.0.0.1:{refusing_port}"
    with pytest.raises(tensord.UnavailableError, match=f"{url}: .*refused"):
        tensord.Client(url).session("x")
    assert len(pauses) == 4
    for url, hint in [("localhost:8080", "http://"), ("http://me:secret@localhost", "token")]:
        with pytest.raises(ValueError, match=hint):
            tensord.Client(url)
