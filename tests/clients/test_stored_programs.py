"""Stored programs, beyond what vectors/stored.json can express."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tensord


def message(*fields):
    """A short protobuf message, from the numbers and values of its fields."""
    return b"".join(
        bytes([number << 3, value])
        if isinstance(value, int)
        else bytes([number << 3 | 2, len(value)]) + value
        for number, value in fields
    )


def onnx_model(operator, weight):
    """y = operator(x, w), in float32, where w is the scalar `weight`."""
    vector = message((1, message((1, 1), (2, message((1, message((2, b"n"))))))))
    graph = message(
        (1, message((1, b"x"), (1, b"w"), (2, b"y"), (4, operator.encode()))),
        (2, b"g"),
        (5, message((2, 1), (8, b"w"), (9, np.float32(weight).tobytes()))),
        (11, message((1, b"x"), (2, vector))),
        (12, message((1, b"y"), (2, vector))),
    )
    return message((1, 8), (7, graph), (8, message((2, 17))))


@pytest.fixture
def models(tmp_path):
    for name, operator, weight in [("twice", "Mul", 2), ("thrice", "Mul", 3), ("odd", "GRU", 1)]:
        (tmp_path / f"{name}.onnx").write_bytes(onnx_model(operator, weight))
    return tmp_path


def test_in_javascript(server, models):
    command = ["node", Path(__file__).with_name("js") / "stored.mjs"]
    env = os.environ | {"SERVER_URL": server.url, "MODELS": str(models)}
    ran = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr


def test_a_model_from_a_path_or_bytes(shop, models):
    stored = shop.put_program("scale", models / "twice.onnx")
    assert (stored.format, stored.writes, stored.weights) == ("onnx", False, ("scale/w",))
    assert stored.parameters == {"x": {"dtype": "float32", "shape": ["n"]}}
    assert shop.programs() == [stored] == [shop.describe_program("scale")]
    assert shop.call("scale", {"x": np.float32([1, 2])})["y"].tolist() == [2, 4]

    old = shop["scale/w"] + 1
    shop.put_program("scale", (models / "thrice.onnx").read_bytes())
    with pytest.raises(tensord.StaleExpressionError):
        old.item()
    assert shop.lazy_call("scale", {"x": [1, 2]})["y"].sum().item() == 9
    with pytest.raises(tensord.InvalidRequestError, match="GRU") as refused:
        shop.put_program("scale", str(models / "odd.onnx"))
    assert refused.value.code == "unsupported_model"
    shop.delete_program("scale")
    assert shop.programs() == shop.tensors() == []


@pytest.mark.parametrize("how", ["safetensors", "npz", "arrays"])
def test_a_copy_of_a_session_has_programs_of_its_own(remote, shop, how):
    shop["w"] = 2
    shop.put_program("inner", shop.parameter("x") * shop["w"])
    shop.put_program("outer", shop.lazy_call("inner", {"x": 3})["result"] + 1)
    copy = remote.session()
    file = safetensors.numpy.save(shop.export()) if how == "arrays" else shop.export_file(how)
    copy.import_file(file)
    copy["w"] = 10
    assert [each.call("outer")["result"] for each in (shop, copy)] == [7, 31]
    remote.delete_session(copy.name)


def test_a_description_says_why_a_program_cannot_run(shop):
    shop["gain"] = 2
    assert shop.put_program("doubled", {"y": shop["gain"] * 2}).problem is None
    del shop["gain"]
    assert "'gain'" in shop.describe_program("doubled").problem


def test_each_call_draws_anew_unless_there_is_a_seed(shop):
    shop.put_program("draw", {"free": shop.rand(4), "fixed": shop.rand(4, seed=1)})
    first, second = shop.call("draw"), shop.call("draw")
    assert first["fixed"].tolist() == second["fixed"].tolist()
    assert first["free"].tolist() != second["free"].tolist()


@pytest.mark.parametrize("shape", [None, ["n"]])
def test_subscripts_and_conditions_are_saved(shop, shape):
    shop["hits"] = [0, 0, 0]
    program = shop.program()
    program.require("lock", None)
    ids = program.parameter("ids", "int64", shape)
    program["hits"][ids] += 1
    assert program.save("count", program["hits"][ids]).writes
    assert shop.call("count", {"ids": [2, 0]})["result"].tolist() == [1, 1]
    shop["lock"] = 1
    with pytest.raises(tensord.PreconditionFailedError):
        shop.call("count", {"ids": [1]})
    assert shop["hits"].tolist() == [1, 0, 1]


def test_an_assignment_leaves_a_formula_with_parameters_alone(shop):
    shop["w"] = 2
    formula = shop.parameter("x") * shop["w"]
    shop["w"] = 5
    shop.put_program("f", formula)
    assert shop.call("f", {"x": 3}) == {"result": 15}


def test_profiles(remote, shop):
    shop["w"] = np.arange(8.0)
    shop.put_program("f", (shop.parameter("x") * shop["w"]).exp())
    profiles = []
    other, program = remote.session(), shop.program()
    shop.call("f", {"x": 2}, on_profile=profiles.append)
    shop.call("f", {"x": shop["w"] + 1}, on_profile=profiles.append)
    remote.run(shop["w"].exp() + other.ones(8), on_profile=profiles.append)
    program.run(program["w"].exp(), on_profile=profiles.append)
    ops = [{step["op"] for part in each["parts"] for step in part["steps"]} for each in profiles]
    assert ["exp" in each for each in ops] == [True] * 4
    remote.delete_session(other.name)
