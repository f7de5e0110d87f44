"""Listing, creating, deleting, uploading and downloading."""

import gzip
import json
import re
import signal

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.acceptance.console.driver import run_in_shell
from tests.support.client import DTYPES, Session, pack, unpack

NAMES = [
    "<img src=x onerror=alert(1)>",
    "a/b",
    "50%",
    "#1?x=y&z",
    'it\'s "$(touch x)" `y` \\ !',
    "שלום \u202eabc",
    " two  spaces ",
    "__proto__",
    "é" * 127 + "w",
]


def test_a_session_and_a_tensor_are_created_and_deleted(console, client):
    session = Session(client, "made here")
    console.open("sessions")
    console.button("New session").click()
    console.dialog.get_by_label("Name").fill(session.name)
    console.dialog.get_by_label("Storage").select_option("scratch")
    console.dialog.get_by_label("Expires").fill("7200")
    console.button("Create").click()
    expect(console.page.get_by_text("No tensors yet")).to_be_visible()
    described = client.request("GET", session.path).json()
    assert (described["durable"], described["ttl_seconds"]) == (False, 7200)

    console.button("New tensor").click()
    console.dialog.get_by_label("Name").fill("t")
    console.dialog.get_by_label("Shape").fill("1,000")
    console.button("Create").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("list of sizes")
    console.dialog.get_by_label("Shape").fill("512, 1024")
    console.dialog.get_by_label("Dtype").select_option("int32")
    console.button("Create").click()
    expect(console.dialog.get_by_role("alert")).to_contain_text("int32")
    console.dialog.get_by_label("Values").select_option("ones")
    console.button("Create").click()
    expect(console.page.get_by_text("int32 [512, 1024] · 2.0 MiB")).to_be_visible()
    np.testing.assert_array_equal(session.get("t"), np.ones((512, 1024), np.int32), strict=True)
    expect(console.page.locator("#status")).to_contain_text(re.compile(r"MiB of [\d.]+ .iB"))

    console.open("sessions")
    row = console.page.get_by_role("row").filter(has_text=session.name)
    expect(row.get_by_role("cell")).to_contain_text(["scratch", "2 h idle", "cpu", "1", "2.0 MiB"])
    console.button(f"Delete {session.name}").click()
    console.page.keyboard.press("Enter")  # on Cancel
    expect(console.dialog).to_have_count(0)
    assert list(session.snapshot()) == ["t"]

    console.open_tensor(session, "t")
    console.button("Delete").click()
    console.button("Delete").click()
    expect(console.page.get_by_text("No tensors yet")).to_be_visible()
    console.open("sessions")
    console.button(f"Delete {session.name}").click()
    console.button("Delete").click()
    expect(row).to_have_count(0)
    assert client.request("GET", session.path).status == 404


def test_creating_never_changes_what_exists(console, session):
    session.put(t=np.arange(3))
    for place, action, name in [
        ([], "New session", session.name),
        ([session.name], "New tensor", "t"),
    ]:
        console.open("sessions", *place)
        console.button(action).click()
        console.dialog.get_by_label("Name").fill(name)
        console.button("Create").click()
        expect(console.dialog.get_by_role("alert")).to_contain_text("has this name already")
        console.button("Cancel").click()
        expect(console.dialog).to_have_count(0)
    assert session.get("t").tolist() == [0, 1, 2]


def test_a_deletion_states_what_is_there_now_and_is_not_undone_by_escape(console, client):
    session = client.session()
    console.open("sessions")
    row = console.page.get_by_role("row").filter(has_text=session.name)
    expect(row).to_contain_text("memory only")
    session.put(x=np.arange(3))
    console.button(f"Delete {session.name}").click()
    expect(console.dialog).to_contain_text("its 1 tensor (24 B)")
    with console.holding(f"**{session.path}"):
        console.button("Delete").click()
    expect(console.button("Cancel")).to_be_disabled()
    console.page.keyboard.press("Escape")
    expect(console.dialog).to_have_count(0)
    console.release()
    expect(row).to_have_count(0)


def test_refresh_shows_what_others_have_done(console, client):
    session = client.session()
    session.put(old=np.arange(3))
    console.open_tensor(session, "old")
    session.put(new=np.arange(3))
    client.request("DELETE", session.tensor_path("old")).ok()
    console.button("Refresh").click()
    expect(console.page.locator(".menu .name")).to_have_text(["new"])
    expect(console.button("Download")).to_be_disabled()
    expect(console.page.locator("main header")).not_to_contain_text("int64")

    console.open("sessions", session.name)
    session.delete()
    console.button("Refresh").click()
    expect(console.problem).to_contain_text("no session")
    expect(console.page.locator("main").get_by_role("button")).to_have_text(["Try again"])
    expect(console.page.locator("main dl")).to_be_hidden()


def test_a_long_list_is_paged_filtered_and_sorted(console, session):
    session.put(**{f"t{i:05}": np.zeros(1 + (i == 7777), np.int8) for i in range(12_000)})
    console.open("sessions", session.name)
    expect(console.names()).to_have_count(200)
    console.button("Last tensors").click()
    expect(console.names().last).to_have_text("t11999")
    console.button("Size").click()
    expect(console.names().first).to_have_text("t07777")
    console.page.get_by_label("Filter tensors").fill("T1 999")
    expect(console.names()).to_have_text(["t10999", "t11999"])
    console.link("t11999").click()
    expect(console.page.get_by_title("t11999")).to_be_in_viewport()
    assert console.page.locator("*").count() < 2000


def test_names_are_text_in_pages_links_and_commands(console, client, tmp_path):
    console.open("sessions")
    for number, name in enumerate(NAMES):
        session = Session(client, name)
        client.request("PUT", session.path).ok()
        session.put(**{name: np.array([number])})
        console.open("sessions")
        console.button("Refresh").click()
        link = console.names().filter(has_text=re.compile(re.escape(name)))
        heading = console.page.locator("h1 .name")
        link.click()
        expect(heading).to_have_js_property("textContent", name)
        link.click()
        # The session and the tensor have one heading, so the cells tell when the page has changed.
        expect(console.page.locator("td")).to_have_text([str(number)])
        expect(heading).to_have_js_property("textContent", name)
        expect(console.page.locator("main img")).to_have_count(0)
        assert console.page.evaluate("document.documentElement.scrollWidth === innerWidth")

        console.button("Download").click()
        folder = tmp_path / str(number)
        folder.mkdir()
        run_in_shell(console.copy_curl(), folder)
        (saved,) = (path for path in folder.iterdir() if path.name != "copied.sh")
        assert np.load(saved).tolist() == [number]
        console.button("Cancel").click()
        session.delete()


def test_a_link_with_odd_names_survives_a_reload(console, session):
    name = "a/b?c#d 50% +"
    session.put(**{name: np.arange(10)})
    console.open("sessions", session.name)
    console.link(name).click()
    console.link("Histogram").click()
    console.page.get_by_label("Counts").select_option("log")
    console.page.get_by_label("Slice").fill("3:5")
    console.button("Apply").click()
    expect(console.page.get_by_text("in 2 bins")).to_be_visible()
    console.page.reload()
    console.settle()
    assert console.cells() == ["x = 3: 1 element", "x = 4: 1 element"]
    expect(console.page.get_by_label("Counts")).to_have_value("log")


def test_links_to_nothing_say_so(console, session):
    complaints = {
        ("sessions", "absent"): "no session 'absent'",
        ("sessions", session.name, "tensors", "absent"): "no tensor 'absent'",
        ("sessions", ".."): "is not a name",
        ("ops", "absent"): "no such op",
        ("absent",): "no such page",
    }
    for parts, complaint in complaints.items():
        console.open(*parts)
        expect(console.page.locator("main")).to_contain_text(complaint)


def test_dropped_files_of_each_format_are_stored(console, session, rng, tmp_path):
    arrays = {name: rng.standard_normal((3, 4)) for name in ("plain", "one", "a", "b/c")}
    np.save(tmp_path / "plain.npy", arrays["plain"])
    (tmp_path / "big.json").write_text(json.dumps([2**63 - 1]))
    (tmp_path / "one.safetensors").write_bytes(pack({"any key": arrays["one"]}))
    (tmp_path / "model.safetensors").write_bytes(pack({k: arrays[k] for k in ("a", "b/c")}))
    (tmp_path / "broken.npy").write_bytes(b"not an array")
    (tmp_path / "folder").mkdir()
    (tmp_path / "g.png").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(9))
    console.open("sessions", session.name)
    console.drop(*sorted(tmp_path.iterdir()))

    expect(console.names()).to_have_text(["a", "b/c", "big", "one", "plain"])
    np.testing.assert_equal(session.snapshot(), arrays | {"big": np.array([2**63 - 1])})
    complaints = ["npy", "folder", "not a valid CSV, npy, npz, safetensors or JSON file"]
    expect(console.transfers.locator(".failed p")).to_contain_text(complaints)


def test_a_dropped_csv_file_is_asked_about_until_it_can_be_read(console, session, tmp_path):
    path = tmp_path / "pets.CSV"
    path.write_text("Pets\n<b>kind;age;weight\ncat;3;1,234\n")
    console.open("sessions", session.name)
    console.drop(path)
    console.button("Upload").click()
    expect(console.dialog).to_contain_text("line 3, column '<b>kind': 'cat' is not a number")
    console.dialog.get_by_label("Columns").fill("age,weight")
    console.button("Upload").click()
    expect(console.dialog).to_contain_text("?decimal=comma")
    console.dialog.get_by_label("decimal").select_option("comma")
    console.button("Upload").click()
    report = "Stored as pets. Columns: age, weight. Left out: <b>kind. Skipped 1 line"
    expect(console.transfers).to_contain_text(report)
    assert session.get("pets").tolist() == [[3, 1.234]]


def test_columns_and_archives_are_imported_and_exported(console, session, tmp_path):
    (tmp_path / "t.tsv.gz").write_bytes(gzip.compress(b"a\tb\n1\t2.5\n"))
    np.savez_compressed(tmp_path / "more.npz", c=np.array([True]))
    console.open("sessions", session.name)
    console.drop(tmp_path / "t.tsv.gz")
    console.dialog.get_by_label("Store as").select_option("a vector for each column")
    console.button("Upload").click()
    expect(console.names()).to_have_text(["a", "b"])
    console.drop(tmp_path / "more.npz")
    expect(console.dialog).to_contain_text("more.npz will overwrite any tensor")
    console.button("Upload").click()
    expect(console.names()).to_have_text(["a", "b", "c"])

    console.button("Export").click()
    formats = console.dialog.get_by_label("Format")
    expect(formats.get_by_role("option")).to_have_text(["safetensors", "npz", "csv"])
    formats.select_option("csv")
    with console.page.expect_download() as started:
        console.button("Download").click()
    assert started.value.path().read_text() == '"a","b","c"\n1,2.5,true\n'


def test_a_browser_sends_a_file_in_a_form(console, session):
    console.open("sessions", session.name)
    send = """async (path) => {
      const body = new FormData();
      body.append("file", new File(["a,b\\r\\n1,2\\r\\n"], 'é "x".csv', { type: "text/csv" }));
      return (await (await fetch(path, { method: "POST", body })).json()).columns;
    }"""
    assert console.page.evaluate(send, f"{session.path}/tensors") == ["a", "b"]
    assert session.get("b").tolist() == [2]


def test_a_drop_outside_any_session_asks_for_one(console, client, tmp_path):
    (tmp_path / "x.json").write_text("[1, 2]")
    console.open("ops")
    console.drop(tmp_path / "x.json")
    console.dialog.get_by_label("Session").fill("dropped")
    console.button("Upload").click()
    expect(console.names()).to_have_text(["x"])
    assert Session(client, "dropped").get("x").tolist() == [1, 2]
    Session(client, "dropped").delete()


@pytest.mark.parametrize("names", [["x"], ["x", "y"]], ids=["one", "import"])
def test_an_upload_asks_before_it_replaces(console, session, tmp_path, names):
    path = tmp_path / "x.safetensors"
    path.write_bytes(pack({name: np.array([2]) for name in names}))
    session.put(x=np.array([1]))
    console.open("sessions", session.name)
    for answer, report, expected in [("Cancel", "Not uploaded", 1), ("Replace", "Stored", 2)]:
        console.drop(path)
        expect(console.dialog.get_by_role("listitem")).to_have_text(["x"])
        console.button(answer).click()
        expect(console.transfers).to_contain_text(report)
        assert session.get("x").tolist() == [expected]


def test_an_upload_shows_progress_and_can_be_cancelled(console, session, tmp_path, request):
    np.save(tmp_path / "large.npy", np.zeros(32 << 20, np.uint8))
    console.open("sessions", session.name)
    throttle = {"offline": False, "latency": 0, "downloadThroughput": -1, "uploadThroughput": 2**19}
    devtools = console.page.context.new_cdp_session(console.page)
    devtools.send("Network.enable")
    devtools.send("Network.emulateNetworkConditions", throttle)
    request.addfinalizer(devtools.detach)
    console.drop(tmp_path / "large.npy")

    expect(console.transfers).to_contain_text(re.compile(r"[KM]iB of 32\.0 MiB"))
    assert 0 < console.transfers.get_by_role("progressbar").evaluate("bar => bar.position") < 1
    with console.page.expect_event("requestfailed"):
        console.button("Cancel").click()
    expect(console.transfers.get_by_role("status")).to_have_text("Cancelled")
    assert session.snapshot() == {}


def test_an_upload_that_is_cancelled_late_says_so(console, server, session, tmp_path):
    (tmp_path / "x.json").write_text("[1]")
    console.open("sessions", session.name)
    with console.holding("**/tensors/x"):
        console.drop(tmp_path / "x.json")
    server.process.send_signal(signal.SIGSTOP)
    try:
        console.release()
        expect(console.transfers).to_contain_text("Storing…")
        console.button("Cancel").click()
        expect(console.transfers).to_contain_text("may have been stored")
    finally:
        server.process.send_signal(signal.SIGCONT)


def test_null_in_a_file_is_read_as_nan_if_that_is_agreed(console, session, tmp_path):
    (tmp_path / "gaps.json").write_text("[1.5, null]")
    console.open("sessions", session.name)
    for answer, report, expected in [
        ("Cancel", "Not uploaded", {}),
        ("Read as NaN", "Stored", {"gaps": np.array([1.5, np.nan])}),
    ]:
        console.drop(tmp_path / "gaps.json")
        expect(console.dialog).to_be_visible()
        console.button(answer).click()
        expect(console.transfers).to_contain_text(report)
        np.testing.assert_equal(session.snapshot(), expected)


def test_a_slice_and_a_session_are_downloaded(console, session, rng):
    arrays = {"x": rng.standard_normal((4, 5)), "half": np.ones(3, DTYPES["BF16"])}
    session.put(**arrays)

    def download(opener):
        console.button(opener).click()
        with console.page.expect_download() as started:
            console.button("Download").click()
        expect(console.dialog).to_have_count(0)
        return started.value

    console.open_tensor(session, "x", slice="1:, ::2")
    saved = download("Download")
    assert saved.suggested_filename == "x.npy"
    np.testing.assert_array_equal(np.load(saved.path()), arrays["x"][1:, ::2])
    console.open("sessions", session.name)
    assert unpack(download("Download half").path().read_bytes())["half"].tolist() == [1, 1, 1]
    np.testing.assert_equal(unpack(download("Export").path().read_bytes()), arrays)
