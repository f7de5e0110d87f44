"""Stored programs, ONNX models and profiles."""

import gzip
import json
import re

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from playwright.sync_api import expect

from tests.acceptance.console.driver import describe, run_in_shell, store
from tests.acceptance.console.test_programs import SELECTED, result, run

MARKUP = "<img src=x onerror=alert(1)>"
NEGATE = {
    "parameters": {"x": {"dtype": "float32", "shape": ["batch", 3]}},
    "steps": [{"op": "neg", "input": "x", "as": "y"}],
    "return": ["y"],
}


def model(*operators):
    """In ONNX, the operators in turn, each of what came before and a weight."""
    names = ["x", *(f"after {operator}" for operator in operators[:-1]), "y"]
    nodes = [
        helper.make_node(operator, [names[i], "w"], [names[i + 1]], name=MARKUP)
        for i, operator in enumerate(operators)
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["n", 64]) for name in "xy")
    weight = numpy_helper.from_array(np.ones((64, 64), np.float32), "w")
    graph = helper.make_graph(nodes, "graph", [x], [y], [weight])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def run_as_it_stands(console):
    console.button("Run").click()
    expect(console.page.get_by_role("status").first).to_contain_text("Done")


def test_programs_are_listed_paged_and_deleted(console, session):
    for number in range(201):
        store(session, f"p{number:03}", NEGATE)
    store(session, MARKUP, {"steps": [{"op": "zeros", "shape": [1], "out": "z"}]})
    # The server's pages are shortened, so that few programs need several.
    console.page.route(
        re.compile(r"/programs(\?|$)"),
        lambda route: route.continue_(
            url=f"{route.request.url}{'&' if '?' in route.request.url else '?'}limit=150"
        ),
    )
    console.open("sessions", session.name)
    console.link("Programs 202").click()
    rows = console.page.locator("tbody tr")
    expect(rows).to_have_count(200)
    expect(rows.first.locator("td")).to_have_text(
        [MARKUP, "nothing→nothing", "JSONwrites", "Delete"]
    )
    console.page.get_by_label("Last programs").click()
    signature = "x float32 [batch, 3]→y float32 [batch, 3]"
    expect(rows.last.locator("td")).to_have_text(["p200", signature, "JSON", "Delete"])

    console.button("Delete p200").click()
    console.button("Delete").click()
    expect(rows).to_contain_text(["p199"])
    expect(console.link("Programs 201")).to_be_visible()
    assert describe(session, "p200").status == 404


def test_a_stored_program_runs_from_its_example(console, session, tmp_path):
    session.put(calls=np.array(0))
    parameters = {
        MARKUP: {"dtype": "float32", "shape": [MARKUP, 3]},
        "ids": {"dtype": "int64", "shape": [MARKUP]},
        "flag": {"dtype": "bool", "shape": []},
        "none": {"shape": [0, 2]},
        "any": {},
    }
    steps = [
        {"op": "index_select", "input": MARKUP, "dim": 0, "index": "ids", "as": "rows"},
        {"op": "add_", "input": "calls", "other": 1},
    ]
    program = {"parameters": parameters, "steps": steps, "return": ["rows", "flag"]}
    store(session, "50% #1?", program)
    console.open("sessions", session.name, "programs")
    console.link("50% #1?").click()
    expect(console.page.get_by_role("list", name="Parameters").locator("li")).to_have_text(
        [
            f"{MARKUP} float32 [{MARKUP}, 3]",
            f"ids int64 [{MARKUP}]",
            "flag bool []",
            "none [0, 2]",
            "any any",
        ]
    )
    assert json.loads(console.page.get_by_label("Source").text_content()) == program

    run_as_it_stands(console)
    console.settle()
    assert json.loads(result(console, "rows").text_content()) == [[1, 1, 1], [1, 1, 1]]
    console.page.get_by_label("Profile").check()
    reply = json.loads(run_in_shell(console.copy_curl(), tmp_path))
    assert reply["results"]["flag"]["data"] is True
    assert reply["profile"]["parts"] != []
    assert session.get("calls") == 2
    arguments = console.page.get_by_label("Arguments").input_value()
    editor = run(console, arguments.replace("true", "[false]"))
    expect(console.problem).to_contain_text("422 invalid_shape")
    assert editor.evaluate(SELECTED) == "[false]"


def test_large_arguments_are_flat_or_name_a_tensor(console, session):
    session.put(huge=np.full(600_000, 2, np.int8))
    parameters = {"image": {"shape": [None, 3, 32, 32]}, "huge": {"shape": [600_000]}}
    steps = [{"op": "sum", "input": name, "as": f"{name} sum"} for name in parameters]
    returned = [step["as"] for step in steps]
    store(session, "sums", {"parameters": parameters, "steps": steps, "return": returned})
    console.open("sessions", session.name, "programs", "sums")
    expect(console.page.locator(".notice")).to_contain_text("name a stored tensor for: huge")
    run_as_it_stands(console)
    expect(console.page.locator(".result pre")).to_have_text(["3072", "1200000"])


def test_the_editor_saves_its_inputs_as_parameters(console, session):
    text = """{"inputs": {"x": {"dtype": "int64", "data": [[1, 2]]}, "big": [9007199254740993]},
      "steps": [{"op": "add", "input": "x", "other": "big", "as": "y"}], "return": ["y"]}"""
    console.open("program", session=session.name)
    console.page.get_by_role("textbox").fill(text)
    console.button("Save as…").click()
    parameters = console.dialog.get_by_label("Parameters")
    suggested = {"x": {"dtype": "int64", "shape": [1, 2]}, "big": {"shape": [1]}}
    assert json.loads(parameters.input_value()) == suggested
    parameters.fill('{"x": {"dtype": "int64", "shape": [1]}}')
    console.dialog.get_by_label("Name").fill("..")
    console.button("Save").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("is not a name")
    console.dialog.get_by_label("Name").fill("shift")
    console.button("Save").click()
    expect(console.page.locator("h1")).to_have_text("shift")
    run_as_it_stands(console)
    expect(result(console, "y")).to_have_text("[9007199254740994]")


def test_saving_asks_before_it_replaces_and_names_a_wrong_step(console, session):
    store(session, "f", NEGATE)
    text = json.dumps(NEGATE, indent=1).replace("neg", "abs")
    console.open("program", session=session.name)
    editor = console.page.get_by_label("Program", exact=True)

    def save(program, name):
        editor.fill(program)
        console.button("Save as…").click()
        console.dialog.get_by_label("Name").fill(name)
        console.page.keyboard.press("Enter")

    save(text.replace("abs", "absent"), "g")
    expect(console.dialog.get_by_role("alert")).to_contain_text("steps[0] · absent")
    console.button("Cancel").click()
    save(text, "f")
    question = console.page.get_by_role("dialog", name="Replace this program?")
    question.get_by_role("button", name="Cancel").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("has this name already")
    assert json.loads(describe(session, "f").json()["source"]) == NEGATE
    console.button("Save").click()
    question.get_by_role("button", name="Replace").click()
    expect(console.page.get_by_label("Source")).to_have_js_property("textContent", text)


def test_a_dropped_model_is_run_and_deleted_with_its_weights(console, session, tmp_path):
    (tmp_path / "net.onnx").write_bytes(model("MatMul"))
    console.open("sessions", session.name)
    console.drop(tmp_path / "net.onnx")
    expect(console.dialog.get_by_label("Name")).to_have_value("net")
    console.button("Upload").click()
    console.transfers.get_by_role("link", name="net").click()
    console.page.get_by_label("Profile").check()
    run_as_it_stands(console)
    assert json.loads(result(console, "y").text_content()) == [[64] * 64] * 2
    console.page.get_by_role("option").filter(has_text="MatMul").click()
    expect(console.page.get_by_label("Steps")).to_contain_text(f"MatMul {MARKUP}")
    console.page.locator("summary", has_text="1 weight").click()
    expect(console.names()).to_have_text(describe(session, "net").json()["weights"])

    console.button("Delete").click()
    expect(console.dialog).to_contain_text("net and its 1 weight will be gone")
    console.button("Delete").click()
    expect(console.page.get_by_text("No programs yet")).to_be_visible()
    assert session.snapshot() == {}


def test_a_model_replaces_only_if_agreed_and_its_refusal_is_whole(console, session, tmp_path):
    store(session, "net", NEGATE)
    unsupported = model("Peculiar", "Unheard")
    refusal = session.client.request(
        "PUT", f"{session.path}/programs/odd", unsupported, {"Content-Type": "application/x-onnx"}
    )
    (tmp_path / "odd.onnx").write_bytes(unsupported)
    (tmp_path / "net.ONNX.gz").write_bytes(gzip.compress(model("MatMul")))
    console.open("sessions", session.name, "programs")
    console.page.locator("[type=file]").set_input_files(tmp_path / "odd.onnx")
    console.dialog.get_by_role("button", name="Upload").click()
    expect(console.transfers.locator(".failed p")).to_have_text(refusal.json()["detail"])

    console.drop(tmp_path / "net.ONNX.gz")
    console.dialog.get_by_role("button", name="Upload").click()
    console.dialog.get_by_role("button", name="Replace").click()
    expect(console.page.locator("tbody .tag")).to_have_text("ONNX")


def test_a_profile_shows_each_part_and_its_steps(console):
    steps = [
        {"op": "arange", "end": 4096, "as": "x"},
        {"op": "cumsum", "input": "x", "dim": 0, "as": "y"},
        {"op": "flip", "input": "y", "dims": [0], "as": "z"},
    ]
    console.open("program")
    console.page.get_by_label("Profile").check()
    with console.page.expect_response("**/run?profile=true") as answered:
        run(console, json.dumps({"steps": steps, "return": ["z"]}))
    parts = answered.value.json()["profile"]["parts"]
    listed = console.page.get_by_role("listbox", name="Parts")
    expect(listed.get_by_role("option")).to_have_count(len(parts))
    for part in parts:
        expect(listed.get_by_role("option", selected=True)).to_contain_text("32.0 KiB")
        expect(console.page.get_by_label("Steps").locator("li")).to_have_text(
            [f"steps[{step['step']}] {step['op']}" for step in part["steps"]]
        )
        listed.press("ArrowDown")
    expect(result(console, "z")).to_contain_text("[8386560, ")


def test_a_long_profile_is_totalled_filtered_and_sorted(console):
    """The reply is made up, since real times would give no figures to expect."""
    parts, start = [], 0.001
    for i in range(600):
        kind, ops = ("product", ["matmul", "add"]) if i % 3 == 0 else ("map", [f"op{i % 9}"])
        steps = [{"step": i, "op": op, "program": "m", "node": f"{MARKUP}/{i}."} for op in ops]
        seconds = 0.2002 if i == 555 else 0.0002
        sizes = {"bytes": i, "held_bytes": 2 * i}
        parts.append({"kind": kind, "start": start, "seconds": seconds, **sizes, "steps": steps})
        start += seconds
    reply = {"results": {}, "stored": {}, "profile": {"seconds": start, "parts": parts}}
    page = console.page
    console.open("program")
    page.route("**/run*", lambda route: route.fulfill(json=reply))
    run_as_it_stands(console)
    figures = page.locator(".profile dd")
    expect(figures).to_have_text(["321 ms", "320 ms", "1 ms", "1.2 KiB"])
    totals, details = page.locator(".totals tbody tr"), page.locator(".part-details")
    expect(totals.first.locator("> *")).to_have_text(["matmul, add", "200", "240 ms", "75%"])
    expect(totals.last).to_contain_text("2 others")

    page.locator(".timeline").click()
    expect(details).to_contain_text("Part 556, product: 200 ms from 112 ms; made 555 B")
    page.keyboard.press("End")
    expect(details.locator("li")).to_have_text(f"m steps[599] op5 {MARKUP}/599.")
    expect(page.locator("[aria-selected]")).to_be_in_viewport()
    page.get_by_label("Order by").select_option("time")
    expect(details).to_contain_text("Part 556,")
    page.get_by_label("Totals by").select_option("kind")
    totals.get_by_role("button", name="map").press("Enter")
    expect(page.locator("[role=option]")).to_have_count(400)
    page.get_by_label("Filter parts").fill("/59 op5")
    expect(page.locator("[role=option] > :first-child")).to_have_text(["60", "591", "600"])
