"""Every build opens the stores of earlier ones to the same bits."""

import json
import shutil
from pathlib import Path

import pytest

from tests.durability.make_store import describe, send_keyed
from tests.durability.records import EVERY_FORM, forms_in

SPECIMENS = sorted(Path(__file__).with_name("stores").iterdir())


@pytest.mark.parametrize("specimen", SPECIMENS, ids=lambda path: path.name)
def test_a_specimen_opens_to_the_same_bits_and_replies(store, specimen):
    shutil.copytree(specimen / "store", store.folder)
    expected = json.loads((specimen / "expected.json").read_text())
    with store.serve() as server:
        assert send_keyed(server) == expected["replies"]
        assert describe(server) == expected["sessions"]
        server.session("checkpointed").call("add_", input="blob", other=1)


def test_the_current_format_has_a_specimen_with_every_form(store):
    with store.serve():
        version = int((store.folder / "format").read_text())
    shutil.rmtree(store.folder)
    shutil.copytree(SPECIMENS[0].with_name(f"format-{version}") / "store", store.folder)
    assert forms_in(store) == EVERY_FORM
