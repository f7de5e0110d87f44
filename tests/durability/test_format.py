"""Every build opens the stores of earlier ones to the same bits."""

import pytest

from tests.durability import reader, records
from tests.durability.make_store import describe, send_keyed, summarise
from tests.durability.support import SPECIMENS

FORMATS = sorted(int(path.name.removeprefix("format-")) for path in SPECIMENS.iterdir())


def check_against_the_specification(store, expected):
    """Gives the forms that the store has."""
    found = reader.Reader(store)
    assert expected["sessions"] == {
        session: {
            "ttl_seconds": ttl,
            "tensors": {
                name: summarise(descriptor.dtype, descriptor.shape, data, descriptor.version)
                for name, (descriptor, data) in tensors.items()
            },
        }
        for session, (ttl, tensors) in found.sessions().items()
    }
    replies = found.replies()
    for key, (status, content_type, etag, *others, body) in expected["replies"].items():
        unquoted = etag and etag.strip('"')
        assert replies[key] == [status, content_type, unquoted, *others, bytes.fromhex(body)]
    return found.forms


@pytest.mark.parametrize("number", FORMATS)
def test_a_specimen_opens_to_the_same_bits_and_replies(store, number):
    expected = store.load_specimen(number)
    with store.serve() as server:
        assert send_keyed(server) == expected["replies"]
        assert describe(server) == expected["sessions"]
    check_against_the_specification(store, expected)
    store.assert_intact()
    with store.serve() as server:
        session = server.session("checkpointed")
        before = session.get("blob")
        session.call("add_", input="blob", other=1)
        assert (session.get("blob") == before + 1).all()


def test_the_current_format_has_a_specimen_with_every_form(store):
    with store.serve():
        number = int((store.folder / "format").read_text())
    expected = store.load_specimen(number)
    assert check_against_the_specification(store, expected) == reader.EVERY_FORM


def test_the_specimen_of_format_1_has_every_form_that_a_migration_replays(store):
    store.load_specimen(1)
    assert records.forms_in(store) == records.EVERY_FORM
