"""Tokens, outages, proxies, the keyboard and small windows."""

import json
import re
import signal

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.acceptance.console.driver import run_in_shell, store
from tests.support.client import Session
from tests.support.server import Server

WRITER = "writer-0123456789abcdef"
READER = "reader-0123456789abcdef"
STRANGER = "stranger-0123456789abcdef"


@pytest.fixture
def tokens(tmp_path):
    path = tmp_path / "tokens"
    path.write_text(f"{WRITER} team write\n{READER} team read\n{STRANGER} others write\n")
    path.chmod(0o600)
    return path


@pytest.fixture
def guarded(tokens):
    with Server("--tokens-file", tokens) as server:
        yield server


@pytest.fixture
def shared(guarded):
    session = Session(guarded.client(WRITER), "shared")
    session.client.request("PUT", session.path).ok()
    session.put(x=np.array([4, 5, 5]))
    yield session
    session.client.close()


def test_a_token_is_asked_for_kept_in_the_tab_and_forgotten(console_at, guarded, shared):
    console = console_at(guarded.url)
    console.open_tensor(shared, "x")
    for wrong in ("not-the-token-at-all", "пароль"):
        console.enter_token(wrong)
        expect(console.problem).to_have_text("The server does not accept this token.")
    console.enter_token(f" {WRITER} ")
    expect(console.page.locator("td")).to_have_text(["4", "5", "5"])
    console.page.reload()
    expect(console.page.locator("td")).to_have_text(["4", "5", "5"])

    assert console.page.context.storage_state() == {"cookies": [], "origins": []}
    assert not any(WRITER in text for text in [console.page.url, console.page.content()])
    assert not any(WRITER in request.url for request in console.requests)
    console.button("Forget token").click()
    expect(console.page.get_by_label("Token", exact=True)).to_be_focused()
    assert WRITER not in console.page.evaluate("JSON.stringify(sessionStorage)")
    console.enter_token(STRANGER)
    expect(console.problem.first).to_be_visible()
    expect(console.page.locator("td")).to_have_count(0)


def test_a_token_that_is_withdrawn_is_asked_for_again(console_at, guarded, shared, tokens):
    console = console_at(guarded.url)
    console.open("sessions")
    console.enter_token(READER)
    expect(console.names()).to_have_text(["shared"])
    tokens.write_text(f"{WRITER} team write\n")
    guarded.process.send_signal(signal.SIGHUP)
    expect(console.problem).to_contain_text("no longer accepts")
    console.enter_token(WRITER)
    expect(console.button("New session")).to_be_enabled()


def test_a_waiting_upload_does_not_pass_to_another_token(console_at, guarded, shared, tmp_path):
    theirs = Session(guarded.client(STRANGER), "shared")
    theirs.client.request("PUT", theirs.path).ok()
    files = [tmp_path / "first.json", tmp_path / "second.json"]
    for file in files:
        file.write_text("[1]")
    console = console_at(guarded.url)
    console.open("sessions", "shared")
    console.enter_token(WRITER)
    expect(console.names()).to_have_text(["x"])
    with console.holding("**/tensors/first"):
        console.drop(*files)
    console.button("Forget token").click()
    console.enter_token(STRANGER)
    expect(console.page.get_by_text("No tensors yet")).to_be_visible()
    console.release()
    expect(console.transfers).to_contain_text("the token has changed")
    assert theirs.snapshot() == {}
    theirs.client.close()


def test_a_read_only_token_sees_and_computes_but_cannot_write(console_at, guarded, shared):
    store(shared, "reads", {"steps": [], "return": ["x"]})
    store(shared, "writes", {"steps": [{"op": "neg_", "input": "x"}]})
    console = console_at(guarded.url)
    console.open("sessions", "shared")
    console.enter_token(READER)
    expect(console.page.get_by_text("read-only")).to_be_visible()
    for name in ("Upload", "New tensor", "Delete x"):
        expect(console.button(name)).to_be_disabled()
    console.link("Programs 2").click()
    expect(console.button("Delete reads")).to_be_disabled()
    console.link("reads").click()
    console.button("Run").click()
    expect(console.page.get_by_role("region", name="x")).to_contain_text("[4, 5, 5]")
    console.open("sessions", "shared", "programs", "writes")
    for name in ("Run", "Delete"):
        expect(console.button(name)).to_be_disabled()

    console.open_tensor(shared, "x", view="histogram")
    assert console.cells() == ["x = 4: 1 element", "x = 5: 2 elements"]
    console.button("Download").click()
    with console.page.expect_download() as started:
        console.button("Download").click()
    assert np.load(started.value.path()).tolist() == [4, 5, 5]

    console.open("program", session="shared")
    expect(console.button("Save as…")).to_be_disabled()
    console.button("Run").click()
    expect(console.page.get_by_role("region", name="ids")).to_contain_text("[1, 2]")
    console.page.get_by_role("textbox").fill('{"steps": [{"op": "delete", "input": "x"}]}')
    console.button("Run").click()
    expect(console.problem).to_contain_text("403 forbidden")
    console.open("ops", "rename")
    console.button("Run").click()
    expect(console.problem).to_contain_text("may only read")


def test_curl_is_copied_with_no_clipboard_api_and_no_token(console_at, guarded, tmp_path):
    console = console_at(guarded.url)
    console.open("program")
    console.page.evaluate("delete Navigator.prototype.clipboard")
    console.enter_token(WRITER)
    console.button("Copy as curl").click()
    expect(console.page.get_by_text("Copied.")).to_be_visible()
    editor = console.page.get_by_role("textbox")
    editor.clear()
    editor.press("Control+V")
    command = editor.input_value()
    assert WRITER not in command
    reply = json.loads(run_in_shell(command, tmp_path, TENSORD_TOKEN=WRITER))
    assert reply["results"]["ids"]["data"] == [1, 2]


def test_the_page_recovers_when_the_server_comes_back(console_at, tmp_path):
    with Server(store=tmp_path / "store") as first:
        session = first.client().session()
        session.put(x=np.array([42]))
        session.client.close()
        console = console_at(first.url)
        console.open("sessions", session.name)
        expect(console.page.get_by_text("durable", exact=True)).to_be_visible()
    console.link("x").click()
    outage = console.page.get_by_text("The server is not answering")
    expect(outage).to_be_visible()
    expect(console.problem).to_contain_text(["no reply", "no reply"])
    with Server("--port", first.port, store=tmp_path / "store"):
        expect(console.page.locator("td")).to_have_text(["42"])
        expect(outage).to_be_hidden()


def test_it_works_under_the_path_prefix_of_a_proxy(console_at, server, session):
    """A request outside the prefix would be noted as a fault."""
    session.put(x=np.array([42]))
    console = console_at(f"{server.url}/tools/tensord")
    console.page.route(
        "**/tools/tensord/**",
        lambda route: route.continue_(url=route.request.url.replace("/tools/tensord", "")),
    )
    console.open_tensor(session, "x")
    assert console.table()[2] == [["42"]]
    console.button("Download").click()
    assert f"{console.url}v1/sessions/" in console.copy_curl()


def test_the_keyboard_alone_is_enough(console_at, guarded, tmp_path):
    console = console_at(guarded.url)
    page, keys = console.page, console.page.keyboard
    np.save(tmp_path / "grid.npy", np.arange(12).reshape(3, 4))

    def tab_to(target, key="Tab"):
        target.wait_for()
        for _ in range(30):
            keys.press(key)
            if target.evaluate("element => element === document.activeElement"):
                ringed = "e => getComputedStyle(e.closest('.editor') ?? e).outlineStyle"
                assert target.evaluate(ringed) == "solid"
                return
        pytest.fail(f"{key} never reaches {target}")

    def activate(target, key="Tab"):
        tab_to(target, key)
        keys.press("Enter")

    console.open("sessions")
    keys.type(f"{WRITER}\n")
    activate(console.button("New session"))
    keys.type("typed\n")
    expect(page.get_by_text("No tensors yet")).to_be_visible()
    with page.expect_file_chooser() as chooser:
        activate(console.button("Upload"))
    chooser.value.set_files(tmp_path / "grid.npy")
    expect(console.names()).to_have_text(["grid"])
    keys.type("/gri\n")

    activate(console.link("Heat map"))
    tab_to(page.get_by_label("Slice"))
    keys.type("1:\n")
    expect(page.locator(".figures")).to_contain_text("[2, 4]")
    console.settle()
    tab_to(console.plot)
    for key in ("Home", "ArrowDown", "ArrowRight"):
        keys.press(key)
    expect(console.readout).to_have_text("[2, 1] = 9")
    keys.press("Enter")
    expect(page.get_by_role("group", name="Elements")).to_be_focused()
    expect(page.locator("td").first).to_have_text("9")

    activate(console.button("Delete"), "Shift+Tab")
    activate(console.button("Delete"))
    expect(page.get_by_text("No tensors yet")).to_be_visible()
    activate(console.link("Run a program"))
    tab_to(page.get_by_role("textbox"))
    activate(console.button("Run"))
    expect(page.get_by_role("region", name="ids")).to_contain_text("[1, 2]")

    activate(page.get_by_role("link", name="Ops"), "Shift+Tab")
    expect(page.locator("article h1")).to_be_visible()
    keys.type("/cumsum\n")
    expect(page.locator("h1")).to_contain_text("cumsum(")
    activate(console.button("Run"), "Shift+Tab")
    expect(page.get_by_role("region", name="result")).to_be_visible()


@pytest.fixture
def dark_phone(console):
    size = console.page.viewport_size
    console.page.set_viewport_size({"width": 360, "height": 740})
    console.page.emulate_media(color_scheme="dark")
    yield
    console.page.set_viewport_size(size)
    console.page.emulate_media(color_scheme="light")


@pytest.mark.usefixtures("dark_phone")
def test_pages_fit_a_phone_and_name_their_controls(console, session, rng):
    name = "w" * 255
    session.put(**{name: rng.standard_normal((3, 300, 400))}, times=np.arange(500) + 10**12)
    tensor = ("sessions", session.name, "tensors", name)
    places = [(parts, {}) for parts in [tensor[:1], tensor[:2], ("ops", "quantile"), ("program",)]]
    places += [(tensor, {"view": view}) for view in ("table", "map", "histogram")]
    places += [((*tensor[:3], "times"), {"view": "histogram"})]
    store(session, name[:128], {"parameters": {name: {}}, "steps": [], "return": [name]})
    places += [((*tensor[:2], "programs", *rest), {}) for rest in ([], [name[:128]])]
    for parts, query in places:
        console.open(*parts, **query)
        spilling = console.page.locator("html, .sheet").evaluate_all(
            "all => all.filter((e) => e.scrollWidth > e.clientWidth).map((e) => e.tagName)"
        )
        assert spilling == [], (parts, query)
        tree = console.page.locator("body").aria_snapshot()
        unnamed = r"- (?:button|link|textbox|searchbox|combobox|application)(?! \")"
        assert re.findall(unnamed, tree) == [], (parts, query)
    expect(console.page.locator("body")).to_have_css("background-color", "rgb(17, 21, 25)")

    console.open("ops", "quantile")
    console.button("Run").click()
    expect(console.page.get_by_role("region", name="result")).to_be_in_viewport(ratio=0.9)
