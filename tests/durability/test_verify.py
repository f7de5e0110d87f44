"""`tensord verify` finds each kind of damage, and changes nothing."""

import re

import pytest

from tests.durability.damage import DAMAGE, LOST_ROW
from tests.durability.support import contents, noise, writing
from tests.http.helpers import MIB

EVERY_KIND = DAMAGE | {"row missing": LOST_ROW}


def test_an_intact_store_is_counted_and_progress_is_shown(store, intact):
    size = sum(len(data) for tensors, _ in intact.values() for *_, data in tensors.values())
    verified = store.command("verify")
    assert verified.returncode == 0
    assert f"2 session(s), 8 tensor(s) and {size} bytes" in verified.stdout
    assert re.search(r"\d+%: \d+ of 2 MiB", verified.stderr)


@pytest.mark.parametrize("damage", EVERY_KIND.values(), ids=EVERY_KIND)
def test_damage_is_listed(store, intact, damage):
    damage.apply(store)
    before = contents(store.folder)
    verified = store.command("verify")
    assert verified.returncode == 1, verified
    [line] = verified.stdout.splitlines()
    assert "'victim'" in line and "tenant default" in line
    assert damage is LOST_ROW or f"'{damage.tensor}'" in line
    assert contents(store.folder) == before


def test_it_goes_on_after_damage(store, intact):
    DAMAGE["large descriptor flipped"].apply(store)
    DAMAGE["elements flipped"].apply(store)
    store.blobs_of("bystander", "other")[0].unlink()
    verified = store.command("verify")
    assert verified.returncode == 1
    named = [set(re.findall(r"'(\w+)'", line)) for line in verified.stdout.splitlines()]
    assert named == [{"bystander", "other"}, {"victim", "large"}, {"victim", "small"}]


def test_damage_to_the_database_itself_is_found(store, intact):
    [(page_size,)] = store.sql("PRAGMA page_size")
    query = "SELECT rootpage FROM sqlite_master WHERE name = 'tensord_blobs_by_session'"
    [(page,)] = store.sql(query)
    with (store.folder / "store.db").open("r+b") as file:
        file.seek((page - 1) * page_size)
        file.write(bytes(page_size))
    verified = store.command("verify")
    assert verified.returncode == 1 and "database" in verified.stderr, verified


def test_a_damaged_reply_is_found(store):
    with store.serve() as server:
        server.request("PUT", "/v1/sessions/s", None, {"Idempotency-Key": "the key"}).ok()
    [(reply,)] = store.sql("SELECT reply FROM tensord_replies")
    store.sql("UPDATE tensord_replies SET reply = ?", reply.replace(b"durable", b"curable"))
    verified = store.command("verify")
    assert verified.returncode == 1 and "the key" in verified.stdout, verified


@pytest.mark.parametrize("ending", ["serve", "serve_and_kill"])
def test_it_changes_no_file_and_expires_nothing(store, ending):
    """A kill leaves the commits in SQLite's log. Its index, the -shm file, holds no data."""
    with getattr(store, ending)() as server:
        server.create("s").put(x=noise(MIB), y=noise(5))
        server.create("s", ttl_seconds=0.001)

    def files():
        return {p: found for p, found in contents(store.folder).items() if p.suffix != ".db-shm"}

    before, names = files(), set(contents(store.folder))
    verified = store.command("verify")
    assert verified.returncode == 0, verified
    assert files() == before and set(contents(store.folder)) == names


def test_it_finds_no_damage_in_a_store_that_is_being_written(store):
    with store.serve() as server, writing(server) as writer:
        for _ in range(10):
            writer.await_more()
            store.assert_intact()


def test_what_is_not_a_store_of_this_format_is_refused_and_left_alone(store):
    verified = store.command("verify")
    assert verified.returncode != 0 and not store.folder.exists()
    store.folder.mkdir()
    verified = store.command("verify")
    assert verified.returncode != 0 and "not a store" in verified.stderr
    assert list(store.folder.iterdir()) == []

    store.load_specimen(1)
    before = contents(store.folder)
    verified = store.command("verify")
    assert verified.returncode != 0 and "older format" in verified.stderr
    assert contents(store.folder) == before
