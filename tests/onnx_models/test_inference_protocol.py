"""The Open Inference Protocol, through Triton's own client, and by hand where that cannot go."""

import json
from contextlib import closing

import numpy as np
import pytest
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.onnx_models.support import model_of, upload
from tests.support.client import DTYPES
from tests.support.server import Server

WEIGHT = np.array([[1, 0, 2], [0, 1, -1]], np.float32)
ROWS = np.array([[1, 2, 3], [-4, 5, 0.5]], np.float32)
SCORES = ROWS @ WEIGHT.T
SCORE = {
    "parameters": {"x": {"dtype": "float32", "shape": ["batch", 3]}},
    "steps": [
        {"op": "linear", "input": "x", "weight": "w", "as": "y"},
        {"op": "argmax", "input": "y", "dim": 1, "as": "best"},
    ],
    "return": ["y", "best"],
}
LENGTH = "Inference-Header-Content-Length"
TOKEN = "the-right-token"

in_both_forms = pytest.mark.parametrize("binary", [False, True], ids=["json", "binary"])


def store(session, name, program):
    session.client.request("PUT", f"{session.path}/programs/{name}", program).ok()


def connect(server, path):
    return closing(triton.InferenceServerClient(f"127.0.0.1:{server.port}{path}"))


@pytest.fixture
def models(server, session):
    """Triton's client, on a session that has the program `score`."""
    session.put(w=WEIGHT)
    store(session, "score", SCORE)
    with connect(server, session.path) as connected:
        yield connected


def argument(name, array, binary=True, datatype=None):
    made = triton.InferInput(name, list(array.shape), datatype or np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, binary_data=binary)


def wanted(name, binary=True):
    return triton.InferRequestedOutput(name, binary_data=binary)


def refusal(action, *arguments, **options):
    """The status and the message with which the client fails."""
    with pytest.raises(InferenceServerException) as caught:
        action(*arguments, **options)
    return int(caught.value.status()), caught.value.message()


def assert_equal(ours, expected):
    np.testing.assert_array_equal(ours, expected, strict=True)


def test_health(server, models):
    assert models.is_server_live()
    assert models.is_server_ready()
    assert models.is_model_ready("score")
    assert models.is_model_ready("score", "1")
    assert not models.is_model_ready("score", "2")
    assert not models.is_model_ready("absent")
    with connect(server, "/v1/sessions/absent") as nowhere:
        assert nowhere.is_server_live()
        assert not nowhere.is_server_ready()
        assert not nowhere.is_model_ready("score")


def test_server_metadata(client, models):
    metadata = models.get_server_metadata()
    version = client.request("GET", "/v1/info").json()["version"]
    assert (metadata["name"], metadata["version"]) == ("tensord", version)
    assert "binary_tensor_data" in metadata["extensions"]


@pytest.mark.parametrize("version", ["", "1"])
def test_a_programs_metadata(models, version):
    metadata = models.get_model_metadata("score", version)
    assert (metadata["name"], metadata["versions"]) == ("score", ["1"])
    assert isinstance(metadata["platform"], str)
    assert metadata["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}]
    assert metadata["outputs"] == [
        {"name": "y", "datatype": "FP32", "shape": [-1, 2]},
        {"name": "best", "datatype": "INT64", "shape": [-1]},
    ]


@in_both_forms
def test_an_onnx_model(session, models, binary):
    signature = "(float[N,3] x, int64[?] ids) => (float[?,3] picked, bool[N,3] positive)"
    model = model_of(signature, "picked = Gather(x, ids) positive = Greater(x, zero)", zero=0.0)
    upload(session, model, "pick").ok()
    metadata = models.get_model_metadata("pick")
    assert [(each["name"], each["datatype"], each["shape"]) for each in metadata["outputs"]] == [
        ("picked", "FP32", [-1, 3]),
        ("positive", "BOOL", [-1, 3]),
    ]
    ids = np.array([1, 1, 0])
    result = models.infer("pick", [argument("ids", ids, binary), argument("x", ROWS, not binary)])
    assert_equal(result.as_numpy("picked"), ROWS[ids])
    assert_equal(result.as_numpy("positive"), ROWS > 0)


@in_both_forms
def test_every_output_is_the_default(models, binary):
    result = models.infer("score", [argument("x", ROWS, binary)], model_version="1")
    reply = result.get_response()
    assert (reply["model_name"], "id" in reply) == ("score", False)
    # When it names no outputs, the client asks for all of them in binary.
    assert [(each["name"], "data" in each) for each in reply["outputs"]] == [
        ("y", False),
        ("best", False),
    ]
    assert_equal(result.as_numpy("y"), SCORES)
    assert_equal(result.as_numpy("best"), SCORES.argmax(1))


@in_both_forms
def test_requested_outputs_come_in_their_order_and_forms(models, binary):
    inputs = [argument("x", ROWS)]
    result = models.infer(
        "score", inputs, outputs=[wanted("best", binary), wanted("y", not binary)]
    )
    forms = [(each["name"], "data" not in each) for each in result.get_response()["outputs"]]
    assert forms == [("best", binary), ("y", not binary)]
    assert_equal(result.as_numpy("y"), SCORES)
    assert_equal(result.as_numpy("best"), SCORES.argmax(1))
    result = models.infer("score", inputs, outputs=[wanted("best", binary)])
    assert [each["name"] for each in result.get_response()["outputs"]] == ["best"]


def extremes(dtype):
    if dtype.kind in "iu":
        return np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 1], dtype)
    if dtype.kind == "f":
        return np.array([np.finfo(dtype).min, np.finfo(dtype).smallest_subnormal, 0.1], dtype)
    return np.array([0, -1.5, 2.0**100]).astype(dtype)


@in_both_forms
@pytest.mark.parametrize("dtype", [each for tag, each in DTYPES.items() if tag != "BF16"], ids=str)
def test_each_dtype(session, models, dtype, binary):
    steps = [{"op": "flip", "input": "x", "dims": [0], "as": "y"}]
    store(session, "flip", {"parameters": {"x": {}}, "steps": steps, "return": ["y"]})
    x = extremes(dtype)
    result = models.infer("flip", [argument("x", x, binary)], outputs=[wanted("y", binary)])
    assert_equal(result.as_numpy("y"), x[::-1])


def test_bfloat16(session, models):
    """The client holds it as float32, and sends it only in binary."""
    upload(session, model_of("(bfloat16[3] x) => (bfloat16[3] y)", "y = Neg(x)"), "minus").ok()
    x = extremes(DTYPES["BF16"]).astype(np.float32)
    result = models.infer("minus", [argument("x", x, datatype="BF16")])
    assert result.get_output("y")["datatype"] == "BF16"
    assert_equal(result.as_numpy("y"), -x)


@in_both_forms
@pytest.mark.parametrize("count", [0, 1, 50_000])
def test_batches_of_any_size(models, rng, binary, count):
    x = rng.integers(-99, 99, (count, 3)).astype(np.float32)
    result = models.infer("score", [argument("x", x, binary)], outputs=[wanted("y", binary)])
    # The client makes every empty binary tensor float64, so the dtype is checked in the reply.
    assert result.get_output("y")["datatype"] == "FP32"
    assert_equal(result.as_numpy("y").astype(np.float32), x @ WEIGHT.T)


@in_both_forms
def test_scalars(session, models, binary):
    upload(session, model_of("(double x) => (double y)", "y = Neg(x)"), "minus").ok()
    inputs = [argument("x", np.array(2.5), binary)]
    result = models.infer("minus", inputs, outputs=[wanted("y", binary)])
    assert_equal(result.as_numpy("y"), np.array(-2.5))


@in_both_forms
def test_the_id_comes_back(models, binary):
    name = 'a "quoted" id, naïve \\ and\nlong' + "." * 300
    result = models.infer("score", [argument("x", ROWS, binary)], request_id=name)
    assert result.get_response()["id"] == name


@in_both_forms
@pytest.mark.parametrize("compression", ["gzip", "deflate"])
def test_compression(models, binary, compression):
    result = models.infer(
        "score",
        [argument("x", np.tile(ROWS, (500, 1)), binary)],
        outputs=[wanted("y", binary)],
        request_compression_algorithm=compression,
        response_compression_algorithm=compression,
    )
    assert_equal(result.as_numpy("y"), np.tile(SCORES, (500, 1)))


def test_a_program_may_write(session, models):
    session.put(total=np.zeros((2, 3), np.float32))
    steps = [{"op": "add_", "input": "total", "other": "x"}]
    store(session, "count", {"parameters": {"x": {}}, "steps": steps, "return": ["total"]})
    for times in (1, 2):
        assert_equal(models.infer("count", [argument("x", ROWS)]).as_numpy("total"), times * ROWS)
    assert_equal(session.get("total"), 2 * ROWS)


def test_a_token_goes_in_the_headers():
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with Server("--token", TOKEN) as server, closing(server.client(TOKEN)) as client:
        session = client.session()
        session.put(w=WEIGHT)
        store(session, "score", SCORE)
        with connect(server, session.path) as models:
            inputs = [argument("x", ROWS)]
            assert refusal(models.infer, "score", inputs)[0] == 401
            assert refusal(models.get_model_metadata, "score")[0] == 401
            assert_equal(models.infer("score", inputs, headers=headers).as_numpy("y"), SCORES)


def test_an_absent_model_is_named(models):
    for status, message in [
        refusal(models.get_model_metadata, "absent"),
        refusal(models.infer, "absent", [argument("x", ROWS)]),
    ]:
        assert (status, "absent" in message) == (404, True)
    assert refusal(models.infer, "score", [argument("x", ROWS)], model_version="2")[0] == 404


WRONG_INPUTS = {
    "none": [],
    "an unknown name": [("x", ROWS), ("z", ROWS)],
    "a name twice": [("x", ROWS), ("x", ROWS)],
    "another dtype": [("x", ROWS.astype(np.float64))],
    "another size": [("x", ROWS[:, :2])],
    "another rank": [("x", ROWS[0])],
    "bytes": [("x", np.array([[b"a", b"b", b"c"]], object))],
}


@in_both_forms
@pytest.mark.parametrize("inputs", WRONG_INPUTS.values(), ids=WRONG_INPUTS)
def test_wrong_inputs_are_refused_and_the_client_carries_on(models, inputs, binary):
    status, message = refusal(models.infer, "score", [argument(*each, binary) for each in inputs])
    assert status in (400, 422)
    assert "JSON response" not in message  # which the client says if there is no `error`
    assert_equal(models.infer("score", [argument("x", ROWS)]).as_numpy("y"), SCORES)


def test_an_unknown_output_is_named(models):
    status, message = refusal(models.infer, "score", [argument("x", ROWS)], outputs=[wanted("odd")])
    assert (status, "odd" in message) == (422, True)


def test_tritons_own_extensions_are_refused(models):
    inputs = [argument("x", ROWS)]
    shared_input = triton.InferInput("x", [2, 3], "FP32").set_shared_memory("region", ROWS.nbytes)
    shared_output = wanted("y")
    shared_output.set_shared_memory("region", SCORES.nbytes)
    refusals = [
        refusal(models.infer, "score", [shared_input]),
        refusal(models.infer, "score", inputs, outputs=[shared_output]),
        refusal(models.infer, "score", inputs, outputs=[triton.InferRequestedOutput("y", True, 1)]),
        refusal(models.infer, "score", inputs, sequence_id=7, sequence_start=True),
    ]
    assert [status for status, _ in refusals] == [422] * 4


def post(session, body, headers=None):
    return session.client.request("POST", f"{session.path}/v2/models/score/infer", body, headers)


def request_with(**fields):
    return {"inputs": [{"name": "x", "datatype": "FP32", "shape": [2, 3]} | fields]}


@pytest.mark.usefixtures("models")
@pytest.mark.parametrize("data", [ROWS.tolist(), ROWS.flatten().tolist()], ids=["nested", "flat"])
def test_plain_json_gets_plain_json(session, data):
    reply = post(session, request_with(data=data)).ok()
    assert (reply.headers.get_content_type(), reply.headers[LENGTH]) == ("application/json", None)
    assert reply.json()["outputs"] == [
        {"name": "y", "datatype": "FP32", "shape": [2, 2], "data": SCORES.flatten().tolist()},
        {"name": "best", "datatype": "INT64", "shape": [2], "data": SCORES.argmax(1).tolist()},
    ]


def framed(size=ROWS.nbytes, data=None, length=None, **fields):
    """A body in the binary extension, and its headers."""
    head = json.dumps(request_with(parameters={"binary_data_size": size}, **fields)).encode()
    return head + (ROWS.tobytes() if data is None else data), {LENGTH: length or str(len(head))}


MALFORMED = {
    "no JSON": (b"{",),
    "no object": ([],),
    "inputs that are no list": ({"inputs": {"x": ROWS.tolist()}},),
    "no data": (request_with(),),
    "too little data": (request_with(data=[1, 2, 3]),),
    "too much data": (request_with(data=[1] * 7),),
    "an unknown datatype": (request_with(data=[1] * 6, datatype="FP33"),),
    "a negative dim": (request_with(data=[1] * 6, shape=[-2, -3]),),
    "too few bytes": framed(data=bytes(20)),
    "too many bytes": framed(data=bytes(28)),
    "a size that is not the shape's": framed(size=20, data=bytes(20)),
    "a negative size": framed(size=-24),
    "a shape that overflows": framed(shape=[2**62 + 2, 3]),
    "a length past the body": framed(length="100000"),
    "a length within the JSON": framed(length="10"),
    "a length that is no number": framed(length="-1"),
}


@pytest.mark.usefixtures("models")
@pytest.mark.parametrize("arguments", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_request_gets_an_error_in_both_dialects(session, arguments):
    reply = post(session, *arguments)
    assert reply.status in (400, 413, 422), reply.body
    assert reply.json()["error"] == reply.json()["detail"]
    assert post(session, *framed()).status == 200
