"""Public tools on /openapi.json: a validator, a fuzzer and a client generator."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import openapi_spec_validator
import pytest

from tests.support.server import Server
from tests.support.settings import SEED

TOOLS = Path(sys.executable).parent

# API_EXAMPLES=100 scripts/acceptance -k schemathesis looks much further.
EXAMPLES = os.environ.get("API_EXAMPLES")

# The unions that the document gives in words. This is stricter on replies, and gets more requests
# past the parser.
ELEMENTS = {"$ref": "#/components/schemas/Elements"}
LITERAL = {"$ref": "#/components/schemas/TensorLiteral"}
REFERENCE = {"$ref": "#/components/schemas/TensorReference"}
SPELLED_OUT = {
    "Elements": {"type": ["array", "number", "boolean", "string"], "items": ELEMENTS},
    "Operand": {"anyOf": [ELEMENTS, LITERAL, REFERENCE]},
    "Dims": {"type": ["integer", "array"], "items": {"type": "integer"}},
}


def test_a_validator_accepts_it(client):
    document = client.request("GET", "/openapi.json").json()
    openapi_spec_validator.validate(document, cls=openapi_spec_validator.OpenAPIV31SpecValidator)


@pytest.mark.parametrize("selection", ["--include-tag", "--exclude-tag"])
def test_schemathesis_finds_nothing(selection, tmp_path):
    phases = "examples,coverage,fuzzing" if EXAMPLES else "examples,fuzzing"
    with Server("--max-memory", "256M", "--timeout", "2") as server:
        client = server.client()
        client.request("PUT", "/v1/sessions/demo").ok()
        client.request("PUT", "/v1/sessions/demo/tensors/table", [[1.0, 2.0], [3.0, 4.0]]).ok()
        document = client.request("GET", "/openapi.json").json()
        document["components"]["schemas"] |= SPELLED_OUT
        (tmp_path / "openapi.json").write_text(json.dumps(document))
        command = [TOOLS / "st", "--config-file", Path(__file__).with_name("schemathesis.toml")]
        command += ["run", "openapi.json", "--url", server.url, selection, "session_ops"]
        command += ["--phases", phases, "--max-examples", EXAMPLES or "3", "--seed", str(SEED)]
        command += ["--warnings", "off", "--suppress-health-check", "all"]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    print(ran.stdout, ran.stderr)
    assert ran.returncode == 0


def test_a_client_generated_for_go_runs_ops(server, tmp_path):
    command = [TOOLS / "openapi-generator-cli", "generate", "-g", "go", "-o", "made"]
    command += ["-i", f"{server.url}/openapi.json", "--global-property"]
    command += ["apis,models,supportingFiles,apiDocs=false,modelDocs=false,apiTests=false"]
    command += ["--additional-properties", "withGoMod=false,enumClassPrefix=true"]
    subprocess.run(command, cwd=tmp_path, stdout=subprocess.DEVNULL, check=True)
    (tmp_path / "go.mod").write_text("module trial\ngo 1.19\n")
    shutil.copy(Path(__file__).with_name("generated.go"), tmp_path / "main.go")
    printed = subprocess.check_output(["go", "run", "main.go", server.url], cwd=tmp_path, text=True)
    assert printed.splitlines() == ["float64 0.30000000000000004", "[2 2]", "[[0] [1]]"]


def test_a_client_generated_for_python_runs_ops(server, tmp_path, monkeypatch):
    (tmp_path / "settings.yaml").write_text("post_hooks: []")
    command = [TOOLS / "openapi-python-client", "generate", "--url", f"{server.url}/openapi.json"]
    command += ["--meta", "none", "--output-path", "made", "--config", "settings.yaml"]
    said = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
    assert "will not be generated" not in said
    monkeypatch.syspath_prepend(tmp_path)
    models = importlib.import_module("made.models")
    made = importlib.import_module("made").Client(server.url)

    def call(operation, *path, **arguments):
        return importlib.import_module(f"made.api.{operation}").sync(
            *path, client=made, **arguments
        )

    total = call("ops.op_sum", body=models.SumRequest([[1, 2], [3, 4]], dim=0))
    assert (total.dtype, total.shape, total.data) == (models.Dtype.INT64, [2], [4, 6])

    name = call("sessions.create_session", body=models.Settings()).name
    call("session_ops.session_op_eye", name, body=models.SessionEyeRequest(2, out="x"))
    changed = call(
        "session_ops.session_op_add_in_place", name, body=models.SessionAddInPlaceRequest("x", 1)
    )
    assert changed.shape == [2, 2]
    best = call("session_ops.session_op_max", name, body=models.SessionMaxRequest("x", dim=1))
    assert (best.values.data, best.indices.data) == ([2, 2], [0, 1])
    assert call("tensors.get_tensor", name, "y").code == models.ProblemCode.TENSOR_NOT_FOUND
