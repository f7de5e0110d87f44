"""Flags, variables, and refusals to start."""

import os
import re
import subprocess

import pytest

from tests.http.helpers import MIB, PATIENCE, info
from tests.support.server import BINARY, ROOT, Server


def run(*arguments, **variables):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("TENSORD_")}
    return subprocess.run(
        [BINARY, *arguments],
        env=inherited | {"TENSORD_PORT": "0", "TENSORD_STORE": "memory"} | variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )


def test_version(client):
    result = run("--version")
    assert (result.returncode, result.stdout) == (0, f"tensord {info(client)['version']}\n")


def test_help_and_the_manual_list_the_same_flags():
    result = run("--help")
    assert result.returncode == 0
    flags = set(re.findall(r"^  (--[a-z-]+)", result.stdout, re.MULTILINE))
    assert {"--host", "--port", "--store", "--threads", "--max-memory", "--token"} <= flags
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert set(re.findall(r"^\| `(--[a-z-]+)", manual, re.MULTILINE)) == flags


def test_flags_and_variables():
    flags = ["--threads=3", "--max-request", "2M", "--timeout", "1.5"]
    env = {"TENSORD_THREADS": "not even read", "TENSORD_MAX_MEMORY": "1g", "TENSORD_CPU": ""}
    with Server(*flags, env=env) as server:
        facts = info(server.client())
        assert f"listening on http://127.0.0.1:{server.port}" in server.log()
    assert facts["threads"] == 3
    assert facts["limits"]["max_request"] == 2 * MIB
    assert facts["limits"]["max_memory"] == 1024 * MIB
    assert facts["limits"]["timeout_seconds"] == 1.5


def test_defaults(client):
    facts = info(client)
    assert facts["store"] == "memory"
    assert 1 <= facts["threads"] <= len(os.sched_getaffinity(0))
    assert facts["limits"]["max_request"] == 2 << 40
    assert facts["limits"]["max_reply"] == 1 << 40
    assert facts["limits"]["max_file_tensors"] == 100_000
    assert facts["limits"]["disk_quota"] is None
    assert facts["limits"]["timeout_seconds"] == 60
    assert facts["limits"]["idle_seconds"] > 600
    assert facts["limits"]["idempotency_seconds"] >= 3600
    assert facts["devices"][0]["name"] == "cpu"
    assert facts["cpu_level"] in facts["cpu_levels"]


def test_the_manual_lists_every_limit(client):
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert [name for name in info(client)["limits"] if f"`{name}`" not in manual] == []


def test_each_cpu_level_can_be_forced(client):
    for level in info(client)["cpu_levels"]:
        with Server(env={"TENSORD_CPU": level}) as server:
            assert info(server.client())["cpu_level"] == level


@pytest.mark.parametrize(
    ("arguments", "mentions"),
    [
        (["--port", "65536"], ["--port", "65536"]),
        (["--port", "-1"], ["--port", "-1"]),
        (["--port"], ["--port needs a value"]),
        (["--token", "--no-auth"], ["--token needs a value"]),
        (["--threads=0"], ["--threads", "'0'"]),
        (["--max-memory", "4Q"], ["--max-memory", "4Q"]),
        (["--max-memory", "4"], ["--max-memory", "or more"]),
        (["--timeout", "nan"], ["--timeout", "nan"]),
        (["--timeout", "0"], ["--timeout", "positive"]),
        (["--no-auth=perhaps"], ["--no-auth", "perhaps"]),
        (["--gpu-self-test", "matmul"], ["--gpu-self-test", "'matmul'"]),
        (["--gpu-compile", "soon"], ["--gpu-compile", "auto, always or never", "'soon'"]),
        (["--cpu", "z80"], ["--cpu", "z80"]),
        (["--store", ""], ["--store needs a value"]),
        (["--store", "mysql://localhost/db"], ["store", "postgresql://"]),
        (["--drain-delay", "-1"], ["--drain-delay", "-1"]),
        (["--max-memroy", "1G"], ["--max-memroy", "did you mean --max-memory"]),
        (["--token=a", "--no-auth"], ["--token", "--no-auth"]),
        (["--host", "0.0.0.0"], ["--host 0.0.0.0", "--token", "--no-auth"]),
        (["--allow-origin", "*"], ["--allow-origin", "wildcard"]),
        (["--allow-origin", "https://a.example/"], ["--allow-origin", "no path"]),
        (["--log-level", "loud"], ["--log-level", "loud"]),
        (["--tls-key", "key.pem"], ["--tls-cert"]),
        (["--tokens-file", "absent"], ["--tokens-file absent", "No such file"]),
        (["--host", "::"], ["--token", "--no-auth"]),
    ],
)
def test_a_bad_setting_names_itself(arguments, mentions):
    result = run(*arguments)
    assert result.returncode in (1, 2)
    assert [mention for mention in mentions if mention not in result.stderr] == []


@pytest.mark.parametrize(
    ("name", "value"), [("TENSORD_MAX_REQUEST", "lots"), ("TENSORD_STORE", "")]
)
def test_a_bad_variable_names_itself(name, value):
    result = run(**{name: value})
    assert result.returncode == 2
    assert name in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["--tokn=hunter2"],
        ["--token", "hunter2 x"],
        ["--no-auth", "hunter2"],
        ["--store", "postgresql://me:hunter2@/db?host=/dev/null"],
    ],
)
def test_a_refusal_quotes_no_secret(arguments):
    result = run(*arguments)
    assert result.returncode in (1, 2)
    assert "hunter2" not in result.stdout + result.stderr


def test_a_required_gpu_that_is_missing_stops_the_start():
    result = run("--require-gpu", CUDA_VISIBLE_DEVICES="", EMULATOR_GPUS="0")
    assert result.returncode == 1
    assert re.search(r"--require-gpu is set, but there is no GPU: \w", result.stderr)
    assert "listening" not in result.stderr


@pytest.mark.parametrize(
    ("manifest", "line"),
    [
        ("deploy/kubernetes/gpu/replicas.yaml", '{name: TENSORD_REQUIRE_GPU, value: "true"}'),
        ("Dockerfile", "TENSORD_REQUIRE_GPU=true"),
    ],
)
def test_the_gpu_manifests_require_a_gpu(manifest, line):
    assert (ROOT / manifest).read_text().count(line) == 1


def test_a_port_in_use(server):
    result = run("--port", str(server.port))
    assert result.returncode == 1
    assert f"--port {server.port}: Address already in use" in result.stderr
