"""The op reference and the program editor."""

import json
import re

import numpy as np
from playwright.sync_api import expect

from tests.acceptance.console.driver import run_in_shell

SELECTED = "area => area.value.slice(area.selectionStart, area.selectionEnd)"

# In the page, since there are too many ops to drive each from outside.
RUN_EVERY_EXAMPLE = """async () => {
    const until = async (isDone) => {
        for (const deadline = Date.now() + 30_000; !isDone(); ) {
            if (Date.now() > deadline) throw new Error(`stuck at ${location.hash}`);
            await new Promise((resolve) => setTimeout(resolve));
        }
    };
    const find = (selector) => document.querySelector(`article ${selector}`);
    const outcomes = {};
    for (const link of document.querySelectorAll("nav[aria-label=Ops] a")) {
        const name = link.querySelector(".name").textContent;
        link.click();
        await until(() => find("h1").textContent.startsWith(`${name}(`));
        find("button").click();
        await until(() => /Done|Failed/.test(find("[role=status]").textContent));
        const results = [...document.querySelectorAll(".result")].map((result) =>
            ["code", "pre"].map((part) => result.querySelector(part).textContent));
        outcomes[name] = find(".problem")?.textContent ?? results;
    }
    return outcomes;
}"""


def run(console, text):
    editor = console.page.get_by_role("textbox")
    editor.fill(text)
    editor.press("Control+Enter")
    expect(console.page.get_by_role("status").first).to_have_text(re.compile("Done|Failed"))
    return editor


def result(console, name):
    return console.page.get_by_role("region", name=name, exact=True).locator("pre")


def test_search_finds_ops_by_name_alias_and_summary(console):
    console.open("ops")
    search = console.page.get_by_label("Search ops")
    found = console.page.get_by_role("navigation", name="Ops").locator(".name")
    for query, first in {
        "sum": "sum",
        "lshift": "bitwise_left_shift",
        "Hyperbolic": "sinh",
    }.items():
        search.fill(query)
        expect(found.first).to_have_text(first)
    search.fill("no such thing")
    expect(found).to_have_count(0)
    search.fill("div_")
    search.press("Enter")
    expect(console.page.locator("h1")).to_have_text("div(input, other, rounding_mode)")
    assert console.table()[2][-1] == ['"trunc" | "floor"', "null"]


def test_every_example_shows_what_the_api_gives(console, client, session):
    session.put(table=np.array([7]))
    sessions = client.request("GET", "/v1/sessions").json()
    ops = client.request("GET", "/v1/ops").json()["ops"]
    console.open("ops", ops[-1]["name"])
    outcomes = console.page.evaluate(RUN_EVERY_EXAMPLE)

    assert sorted(outcomes) == sorted(op["name"] for op in ops)
    assert [outcome for outcome in outcomes.values() if isinstance(outcome, str)] == []
    shown = {
        name: [(caption, json.loads(data)) for caption, data in outcome]
        for name, outcome in outcomes.items()
    }
    for op in (op for op in ops if not op["needs_session"]):
        reply = client.request("POST", f"/v1/ops/{op['name']}", op["example"]).ok().json()
        tensors = [reply] if "dtype" in reply else reply.values()
        assert shown[op["name"]] == [(f"{t['dtype']} {t['shape']}", t["data"]) for t in tensors]

    assert shown["append_"] == [("int64 [3, 2]", [[1, 2], [3, 4], [5, 6]])]
    assert shown["delete"] == []
    assert client.request("GET", "/v1/sessions").json() == sessions
    assert session.get("table").tolist() == [7]


def test_an_edited_example_runs_and_is_copied(console, tmp_path):
    console.open("ops", "topk")
    editor = run(console, '{"input": [1, 9, 5], "k": 4}')
    assert editor.evaluate(SELECTED) == "4"
    run(console, '{"input": [1, 9, 5], "k": 2}')
    expect(result(console, "values")).to_have_text("[9, 5]")
    assert json.loads(run_in_shell(console.copy_curl(), tmp_path))["indices"]["data"] == [1, 2]
    console.open("ops", "append_")
    assert '"shape":[3,2]' in run_in_shell(console.copy_curl(), tmp_path)


def test_a_program_is_sent_as_it_was_typed(console, session, tmp_path):
    name = "it's $HOME \\ `x`"
    text = f"""{{"inputs": {{"big": [9007199254740993], "odd": [[NaN, 1.0], [-Infinity, 2]]}},
      "steps": [{{"op": "add", "input": "big", "other": 2, "out": {json.dumps(name)}}}],
      "return": ["odd", {json.dumps(name)}]}}"""
    console.open("program", session=session.name)
    run(console, text)
    expect(result(console, name)).to_have_text("[9007199254740995]")
    assert json.loads(result(console, "odd").text_content()) == [["NaN", 1], ["-Infinity", 2]]

    session.put(**{name: np.array([0])})
    run_in_shell(console.copy_curl(), tmp_path)
    console.link(name).click()
    expect(console.page.locator("td")).to_have_text(["9007199254740995"])
    console.page.go_back()
    console.page.reload()
    expect(console.page.get_by_role("textbox")).to_have_value(text)
    expect(console.page.get_by_label("Session", exact=True)).to_have_value(session.name)


def test_a_program_too_long_for_an_argument_is_still_copied(console, tmp_path):
    values = list(range(30_000))
    steps = [{"op": "sum", "input": values, "as": "total"}]
    console.open("program")
    console.page.get_by_role("textbox").fill(json.dumps({"steps": steps, "return": ["total"]}))
    reply = json.loads(run_in_shell(console.copy_curl(), tmp_path))
    assert reply["results"]["total"]["data"] == sum(values)


def test_the_failing_step_is_selected_and_scrolled_to(console):
    decoy = r'{"op": "clone", "input": [[NaN], [1]], "as": "]},{\"steps\": [é😀\\"}'
    failing = '{"op": "matmul",\n   "input": [1, 2], "other": [1, 2, 3], "as": "y"}'
    steps = ",\n  ".join([decoy] * 80 + [failing, decoy])
    console.open("program")
    editor = run(console, f'{{"inputs": {{"steps": [0, 1]}},\n "steps": [\n  {steps}]}}')
    expect(console.problem).to_contain_text("steps[80] · matmul")
    expect(editor).to_be_focused()
    assert editor.evaluate(SELECTED) == failing
    expect(console.page.locator(".band")).to_be_in_viewport(ratio=1)


def test_a_json_error_is_selected_at_its_line_and_column(console):
    console.open("program")
    editor = run(console, '{"return": [],\n "inputs": {"é😀": [1, 2], "b": ?}}')
    expect(console.problem).to_contain_text("Line 2")
    assert editor.evaluate(SELECTED) == "?"
    run(console, '{"return": ["absent"]}')
    assert editor.evaluate(SELECTED) == '["absent"]'


def test_large_replies_are_cut_short_or_left_unread(console):
    def program(count):
        return json.dumps({"steps": [{"op": "arange", "end": count, "as": "x"}], "return": ["x"]})

    console.open("program")
    run(console, program(100_000))
    expect(result(console, "x")).to_have_text(re.compile(r"^\[0, 1, 2, .*\(cut short\)$"))
    run(console, program(3_000_000))
    expect(console.page.get_by_text("It ran, but the reply is over 8.0 MiB")).to_be_visible()


def test_a_running_program_is_not_repeated_and_can_be_stopped(console):
    console.open("program")
    console.page.route("**/run", lambda route: None)
    editor = console.page.get_by_role("textbox")
    editor.press("Control+Enter")
    editor.press("Control+Enter")
    with console.page.expect_event("requestfailed"):
        console.button("Stop").click()
    expect(console.page.get_by_role("status")).to_contain_text("Stopped")
    assert [request.method for request in console.requests].count("POST") == 1
