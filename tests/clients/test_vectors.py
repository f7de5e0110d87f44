"""Runs the shared test vectors on both clients. vectors/README.md describes their form."""

import json
import re
import subprocess
import uuid
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlsplit

import numpy as np
import pytest
import safetensors.numpy

from scripts.generators.table import fetch_ops
from tests.clients.vector_runner import PythonRunner
from tests.support.faults import ScriptedProxy

HERE = Path(__file__).parent
CALL_FIELDS = {"let", "on", "call", "args", "named"}
VECTOR_FIELDS = {"name", "client", "unreachable", "neighbours", "before", "code", "after"}
EXPECTATION_FIELDS = {"sends", "attempts", "pauses", "gives", "raises"}


def vectors(*names):
    files = [HERE / "vectors" / f"{name}.json" for name in names]
    loaded = [vector for file in files for vector in json.loads(file.read_text())]
    return pytest.mark.parametrize("vector", loaded, ids=lambda vector: vector["name"])


class NodeRunner:
    """Forwards PythonRunner's two methods to js/vector-runner.mjs."""

    def __init__(self, node):
        self._node = node

    def open(self, url, session, options, neighbours):
        self._ask("open", url, session, options, neighbours)

    def execute(self, statement):
        return self._ask("execute", statement)

    def _ask(self, *message):
        print(json.dumps(message), file=self._node.stdin, flush=True)
        return json.loads(self._node.stdout.readline())


@pytest.fixture(scope="module", params=["python", "javascript"])
def runner(request):
    if request.param == "python":
        yield PythonRunner()
        return
    command = ["node", HERE / "js" / "vector-runner.mjs"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as node:
        yield NodeRunner(node)
        node.terminate()


@pytest.fixture(scope="module")
def op_defaults(server):
    return {op.name: {p.name: p.default for p in op.params} for op in fetch_ops(server.url)}


@pytest.fixture
def trial(runner, server, shop, op_defaults):
    with ScriptedProxy(server.port) as proxy:
        yield Trial(runner, proxy, shop, op_defaults)


def canonical(data):
    """As text, so that 1, 1.0 and true all differ."""
    return json.dumps(data, indent=1, sort_keys=True)


def decoded(attempt, session):
    """A request as a vector gives it. The timeout is left out, since its default differs."""
    url = urlsplit(attempt.path)
    path = url.path.replace(quote(session, safe=""), "SESSION")
    query = {name: value for name, value in parse_qsl(url.query) if name != "timeout"}
    if "/tensors" in path:
        file = {"keyed": attempt.key is not None, "file": attempt.body.decode()}
        return completed({"path": path, "query": query} | (file if attempt.body else {}))
    if not attempt.body:
        return completed({"path": path})
    if b"\0" not in attempt.body:  # JSON, since safetensors starts with a 64-bit length
        program = json.loads(attempt.body.decode().replace(session, "SESSION"))
        return completed(program | {"path": path, "keyed": attempt.key is not None})
    length = int.from_bytes(attempt.body[:8], "little")
    text = json.loads(attempt.body[8 : 8 + length])["__metadata__"]["request"]
    request = json.loads(text.replace(session, "SESSION"))
    inputs = {
        name: {"dtype": array.dtype.name, "shape": array.shape, "data": array.ravel().tolist()}
        for name, array in safetensors.numpy.load(attempt.body).items()
    }
    return completed(request) | {
        "path": path,
        "query": query,
        "keyed": attempt.key is not None,
        "inputs": inputs | request.get("inputs", {}),
    }


def without_defaults(step, op_defaults):
    """Python spells out a parameter's default, and JavaScript leaves it to the server."""
    if step["op"] == "call":
        return step
    defaults = op_defaults.get(step["op"]) or op_defaults[step["op"].removesuffix("_")]
    return {
        name: arg
        for name, arg in step.items()
        if defaults.get(name) is None or canonical(arg) != canonical(defaults[name])
    }


def completed(request):
    """Adds what a vector may leave out of a request."""
    defaults = {"path": "/v1/sessions/SESSION/run", "query": {}, "keyed": False, "inputs": {}}
    return defaults | {"steps": [], "return": [], "if": {}} | request


class Trial:
    """One vector on one client, through a proxy to the real server."""

    def __init__(self, runner, proxy, session, op_defaults):
        self.runner, self.proxy, self.session = runner, proxy, session
        self.op_defaults = op_defaults
        self.versions, self.keys = {}, {}

    def run(self, vector, url):
        assert set(vector) <= VECTOR_FIELDS
        for name, data in vector.get("before", {}).items():
            self.versions[name] = self.session.put(name, np.array(data)).version
        neighbours = list(vector.get("neighbours", {}))
        self.runner.open(url, self.session.name, vector.get("client", {}), neighbours)
        for statement in vector["code"]:
            self.step(statement)
        exported = self.session.export().items()
        stored = {name: array.tolist() for name, array in exported if not name.startswith("\t")}
        assert stored == vector.get("after", vector.get("before", {}))

    def step(self, statement):
        assert set(statement) <= CALL_FIELDS | EXPECTATION_FIELDS
        self.proxy.script = [attempt["reply"] for attempt in statement.get("attempts", [])]
        self.proxy.attempts = []
        call = {field: statement[field] for field in CALL_FIELDS & set(statement)}
        report = self.runner.execute(self.resolved(call))

        assert ("error" in report) == ("raises" in statement), (statement, report)
        if "attempts" in statement:
            self.check_attempts(statement["attempts"])
        elif isinstance(statement.get("sends"), int):
            assert len(self.proxy.attempts) == statement["sends"]
        else:
            self.check_requests(statement.get("sends", []))
        ranges = statement.get("pauses", [])
        assert len(report["pauses"]) == len(ranges)
        for pause, (least, most) in zip(report["pauses"], ranges, strict=True):
            assert least <= pause <= most
        self.check_outcome(statement, report)

    def check_requests(self, expected):
        sent = [decoded(attempt, self.session.name) for attempt in self.proxy.attempts]
        expected = list(map(completed, self.resolved(expected)))
        for request in (*sent, *expected):
            request["steps"] = [without_defaults(s, self.op_defaults) for s in request["steps"]]
        assert canonical(sent) == canonical(expected)

    def check_attempts(self, expected):
        attempts = self.proxy.attempts
        assert len(attempts) == len(expected)
        assert len({(attempt.path, attempt.body) for attempt in attempts}) <= 1
        for attempt, each in zip(attempts, expected, strict=True):
            label = each["key"]
            if label is None:
                assert attempt.key is None
            else:
                assert attempt.key
                assert attempt.key == self.keys.setdefault(label, attempt.key)
        assert len(set(self.keys.values())) == len(self.keys)

    def check_outcome(self, statement, report):
        assert report.get("values", []) == statement.get("gives", [])
        for field, expected in self.resolved(statement.get("raises", {})).items():
            if field == "message":
                assert re.search(expected, report["error"]["message"])
            else:
                assert report["error"].get(field) == expected
        if "stored" in report:
            assert report["stored"].keys() == self.changed_names()
            for name, descriptor in report["stored"].items():
                assert canonical(descriptor) == canonical(asdict(self.session.describe(name)))

    def changed_names(self):
        tensors = self.session.tensors()
        return {each.name for each in tensors if each.version != self.versions.get(each.name)}

    def resolved(self, data):
        """Replaces {"version_of": NAME} and {"key_of": LABEL} with their values in this trial."""
        match data:
            case {"version_of": name}:
                return self.versions[name]
            case {"key_of": label}:
                return self.keys.setdefault(label, str(uuid.uuid4()))
            case dict():
                return {key: self.resolved(value) for key, value in data.items()}
            case list():
                return list(map(self.resolved, data))
        return data


@vectors("programs")
def test_program(trial, vector):
    trial.run(vector, trial.proxy.url)


@vectors("files")
def test_file(trial, vector):
    trial.run(vector, trial.proxy.url)


@vectors("sessions", "stored")
def test_with_neighbours(trial, remote, vector):
    with ExitStack() as stack:
        for name, neighbour in vector.get("neighbours", {}).items():
            session = remote.session(name, durable=neighbour.get("durable"))
            stack.callback(remote.delete_session, name)
            for tensor, data in neighbour["tensors"].items():
                session[tensor] = data
        trial.run(vector, trial.proxy.url)


@vectors("retries")
def test_retry(trial, refusing_port, vector):
    url = f"http://127.0.0.1:{refusing_port}" if vector.get("unreachable") else trial.proxy.url
    trial.run(vector, url)
