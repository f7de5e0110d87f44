"""The reference page says what the binary says."""

import subprocess
import sys

from tests.support.server import ROOT


def test_the_page_is_fresh(server, tmp_path):
    fresh = tmp_path / "op-reference.md"
    url = f"http://127.0.0.1:{server.port}"
    subprocess.check_call([sys.executable, ROOT / "scripts/op-reference", url, "--output", fresh])
    committed = ROOT / "docs/op-reference.md"
    assert committed.read_bytes() == fresh.read_bytes(), "start tensord, run scripts/op-reference"
