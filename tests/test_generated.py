"""The op reference and the clients' methods say what the binary says."""

from scripts.generators import generate
from scripts.generators.table import fetch_ops
from tests.support.server import ROOT


def test_generated_files_are_fresh(server):
    files = generate(fetch_ops(server.url))
    stale = [path for path, text in files.items() if (ROOT / path).read_text("utf-8") != text]
    assert files
    assert not stale, "run scripts/generate"
