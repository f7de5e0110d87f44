"""The examples in Go, Java, PHP, Node and the shell, run against the real server."""

import itertools
import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import safetensors.numpy

from tests.programs.test_examples import embed_with_numpy, fetch
from tests.support.client import Session
from tests.support.faults import Proxy
from tests.support.server import ROOT, Server

TOKEN = "the-right-token"
PATIENCE = 120
TABLE = (np.arange(4000) ** 2 % 10007 / 10007).astype(np.float32).reshape(1000, 4)
VIEWS = np.bincount(np.arange(10_000) % (1 + np.arange(10_000) % 997), minlength=1000)
CREATED = "created the table"


def run(command, url, token=None):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TENSORD_")}
    env = inherited | {"TENSORD_URL": url} | ({"TENSORD_TOKEN": token} if token else {})
    return subprocess.run(
        command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE, check=False
    )


def errors(done):
    return [line for line in done.stderr.splitlines() if not line.startswith("retrying after: ")]


def output(done):
    assert (done.returncode, errors(done)) == (0, [])
    return done.stdout.splitlines()


def complaint(done):
    """The one line, and so no stack trace, with which an example gave up."""
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    (line,) = errors(done)
    return line


def sessions(server, token=None):
    with closing(server.client(token)) as client:
        return client.request("GET", "/v1/sessions").ok().json()["sessions"]


def stored_views(server):
    with closing(server.client()) as client:
        return Session(client, "page-views").get("views")


def search_lines():
    scores = TABLE.astype(np.float64) @ [0.5, -1, 0.25, 2]
    best = [f"row {row} scores {scores[row]:.4f}" for row in np.argsort(-scores)[:3]]
    return [*best, "a query of the wrong length is refused: invalid_shape"]


def counter_lines(views):
    best = np.argsort(-views, kind="stable")[:3]
    return [*(f"page {p} has {views[p]} views" for p in best), f"{views.sum()} views in all"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """A folder of the examples compiled once, since `go run` and `java FILE` do so every time."""
    folder = tmp_path_factory.mktemp("examples")
    go_build = ["go", "build", "-buildvcs=false", "-o", folder, "./..."]
    subprocess.run(go_build, cwd=ROOT / "examples/go", check=True)
    subprocess.run(["javac", "-d", folder, ROOT / "examples/java/Search.java"], check=True)
    return folder


@pytest.fixture(params=["go", "java", "php"])
def search(request, built):
    return {
        "go": [built / "search"],
        # German has a decimal comma, which must reach neither the JSON nor the output.
        "java": ["java", "-Duser.language=de", "-cp", built, "Search"],
        # With no php.ini, no extension is loaded.
        "php": ["php", "-n", "examples/php/search.php"],
    }[request.param]


@pytest.fixture
def counters(built):
    return [built / "counters"]


@pytest.fixture
def fresh():
    with Server() as server:
        yield server


@pytest.fixture
def guarded():
    with Server("--token", TOKEN) as server:
        yield server


@pytest.fixture
def nowhere(refusing_port):
    return f"http://127.0.0.1:{refusing_port}"


def test_search_agrees_with_numpy_and_leaves_nothing(search, fresh):
    assert output(run(search, fresh.url)) == search_lines()
    assert sessions(fresh) == []


def test_search_sends_its_token_and_raw_bytes_on_one_connection(search, guarded):
    with Proxy(guarded.port) as proxy:
        assert output(run(search, f"{proxy.url}/", TOKEN)) == search_lines()
    (path, body), _program = [(p, body) for method, p, body in proxy.requests if method == "PUT"]
    assert path.endswith("/tensors/items%2Fspring%20sale?dtype=float32&shape=1000,4")
    assert body == TABLE.astype("<f4").tobytes()
    # PHP's streams cannot keep a connection.
    assert len(proxy.peers) == (len(proxy.requests) if search[0] == "php" else 1)


def test_search_stores_its_program_once_and_then_sends_only_queries(search, fresh):
    with Proxy(fresh.port) as proxy:
        output(run(search, proxy.url))
    sent = [(method, json.loads(b)) for method, p, b in proxy.requests if "/programs/search" in p]
    assert sent[0][0] == "PUT"
    queries = [[0.5, -1, 0.25, 2], [0.5, -1]]
    assert sent[1:] == [("POST", {"inputs": {"query": query}}) for query in queries]


def test_search_says_that_its_token_is_wrong(search, guarded):
    assert "unauthorized" in complaint(run(search, guarded.url, "wrong"))


def test_search_says_that_the_server_is_away(search, nowhere):
    assert complaint(run(search, nowhere)).startswith(f"no reply from {nowhere}: ")


def test_search_reports_an_error_that_is_not_json(search, fresh):
    with Proxy(fresh.port, lambda path: "gateway") as proxy:
        assert complaint(run(search, proxy.url)) == "HTTP 502: <h1>Bad Gateway</h1>"


def test_search_handles_only_the_code_that_it_expects_and_still_cleans_up(search, fresh):
    faults = iter([None, None, "busy"])
    with Proxy(fresh.port, lambda path: next(faults) if "/programs/" in path else None) as proxy:
        done = run(search, proxy.url)
    assert (done.returncode, done.stdout.splitlines()) == (1, search_lines()[:-1])
    assert "overloaded" in done.stderr
    assert sessions(fresh) == []


@pytest.mark.parametrize(
    ("command", "lines"),
    [
        ("go run examples/go/search/main.go", search_lines()),
        ("java examples/java/Search.java", search_lines()),
        ("go run examples/go/counters/main.go", [CREATED, *counter_lines(VIEWS)]),
    ],
    ids=["go", "java", "counters"],
)
def test_an_example_runs_from_its_source(guarded, command, lines):
    assert output(run(command.split(), guarded.url, TOKEN)) == lines


def test_counters_add_to_a_table_that_exists_and_are_exact_beyond_float64(counters, fresh):
    before = np.zeros_like(VIEWS)
    before[:3] = 2**60 + 1
    with closing(fresh.client()) as client:
        client.request("PUT", "/v1/sessions/page-views").ok()
        Session(client, "page-views").put(views=before)
    assert output(run(counters, fresh.url)) == counter_lines(before + VIEWS)


def test_counters_that_start_together_create_one_table(counters, fresh):
    copies = 3
    together = threading.Barrier(copies, timeout=PATIENCE)
    programs = itertools.count()

    def hold_each_first_program(path):
        if path.endswith("/run") and next(programs) < copies:
            together.wait()

    with Proxy(fresh.port, hold_each_first_program) as proxy, ThreadPoolExecutor(copies) as pool:
        outputs = list(pool.map(lambda _: output(run(counters, proxy.url)), range(copies)))
    assert sum(CREATED in lines for lines in outputs) == 1
    np.testing.assert_array_equal(stored_views(fresh), copies * VIEWS)


@pytest.mark.parametrize("fault", ["lose", "cut", "unknown", "busy", "gateway"])
def test_counters_are_exact_when_half_of_the_requests_go_wrong(counters, fresh, fault):
    # Two in a row, since Go itself repeats a keyed request once if a kept connection breaks.
    faults = itertools.cycle([fault, fault, None, None])
    with Proxy(fresh.port, lambda path: next(faults)) as proxy:
        done = run(counters, proxy.url)
    assert output(done) == [CREATED, *counter_lines(VIEWS)]
    assert "retrying after: " in done.stderr
    np.testing.assert_array_equal(stored_views(fresh), VIEWS)


def test_counters_are_exact_across_a_restart(counters, tmp_path):
    """The old server commits writes whose replies are lost, so the new one must know their keys."""
    requests = itertools.count()
    repeated, restarted = threading.Event(), threading.Event()

    def lose_all_from_halfway(path):
        number = next(requests)
        if number == 30:
            repeated.set()
        return "lose" if number >= 20 and not restarted.is_set() else None

    with Proxy(None, lose_all_from_halfway) as proxy, ThreadPoolExecutor(1) as pool:
        with Server(store=tmp_path / "store") as old:
            proxy.upstream = old.port
            running = pool.submit(run, counters, proxy.url)
            assert repeated.wait(PATIENCE)
            assert 0 < stored_views(old).sum() < VIEWS.sum()
            proxy.upstream = 0  # since another test may take the old port
        with Server(store=tmp_path / "store") as new:
            proxy.upstream = new.port
            restarted.set()
            assert output(running.result()) == [CREATED, *counter_lines(VIEWS)]
            np.testing.assert_array_equal(stored_views(new), VIEWS)


def test_counters_do_not_retry_a_wrong_token(counters, guarded):
    with Proxy(guarded.port) as proxy:
        assert complaint(run(counters, proxy.url, "wrong")).startswith("unauthorized: ")
    assert len(proxy.requests) == 1


def test_counters_give_up_on_a_server_that_stays_away(counters, nowhere):
    line = complaint(run([*counters, "-patience", "200ms"], nowhere))
    assert line.startswith("gave up after 200ms")
    assert f"no reply from {nowhere}: " in line


def test_embedding_and_searching_is_one_request_and_agrees_with_numpy(fresh):
    onnx = fetch("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx") / "onnx/model.onnx"
    models = f"{fresh.url}/v1/sessions/models"
    for arguments in (["-X", "PUT", models], ["-T", onnx, f"{models}/programs/minilm"]):
        subprocess.run(["curl", "-sS", "--fail-with-body", *arguments], check=True)
    with Proxy(fresh.port) as proxy:
        lines = output(run(["node", "examples/embed-search.mjs"], proxy.url))
    runs = [body for _, path, body in proxy.requests if path.endswith("/run")]
    assert [b'\\"call\\"' in body for body in runs] == [True, True]  # the table, then the search
    assert [each["name"] for each in sessions(fresh)] == ["models"]

    model = fetch()
    weights = safetensors.numpy.load_file(model / "model.safetensors")
    vocabulary = (model / "vocab.txt").read_text(encoding="utf-8").split("\n")

    def embed(text):
        return embed_with_numpy(weights, list(map(vocabulary.index, f"[CLS] {text} [SEP]".split())))

    cosines, texts = zip(*(line.split(maxsplit=1) for line in lines), strict=True)
    assert len(texts) == 2
    assert texts[0] == "the cat sat on the mat"
    expected = [embed(text) @ embed("a small kitten") for text in texts]
    np.testing.assert_allclose(np.array(cosines, float), expected, atol=1e-4)


WEATHER = "/usr/lib/python3/dist-packages/vega_datasets/_data/seattle-weather.csv"
BY_SCIKIT_LEARN = {
    "intercept": 7.424846614198348,
    "coefficients": [-0.16378817469821305, 1.2598288120651582, -0.2665670348415963],
    "components": [
        [0.9896433583917766, -0.1230732360945225, 0.07388505767925785],
        [0.12386280028502676, 0.992280086307917, -0.006183609164923332],
        [-0.07255363462016845, 0.015271177884330411, 0.9972475927418569],
    ],
    "explained_variance": [45.163536627240504, 24.929472209703146, 1.8298992387784967],
}


def test_regression_of_a_real_file_agrees_with_scikit_learn(fresh):
    command = ["examples/regression", WEATHER, "temp_max", "precipitation,temp_min,wind", fresh.url]
    (line,) = output(run(command, fresh.url))
    for name, expected in BY_SCIKIT_LEARN.items():
        np.testing.assert_allclose(json.loads(line)["results"][name]["data"], expected, rtol=1e-10)
    command[2] = "weather"
    assert "line 2" in run(command, fresh.url).stderr
    assert sessions(fresh) == []
