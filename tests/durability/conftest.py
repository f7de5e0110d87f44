import subprocess
from pathlib import Path

import pytest

from tests.durability.support import Store
from tests.support.server import SANITIZED


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    """The environment that preloads shim.c."""
    if SANITIZED:
        pytest.skip("a sanitizer's runtime must be the first to intercept system calls")
    library = tmp_path_factory.mktemp("shim") / "shim.so"
    source = Path(__file__).with_name("shim.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-o", library, source], check=True)
    return {"LD_PRELOAD": str(library)}
