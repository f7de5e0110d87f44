import subprocess
from pathlib import Path

import pytest

from tests.durability import damage
from tests.durability.support import Store
from tests.support.server import SANITIZED


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture(scope="session")
def _intact_original(tmp_path_factory):
    original = Store(tmp_path_factory.mktemp("intact") / "store")
    return original.folder, damage.fill(original)


@pytest.fixture
def intact(store, _intact_original):
    """Gives `store` the sessions that damage.py describes, and returns their states."""
    folder, states = _intact_original
    store.copy_from(folder)
    return states


@pytest.fixture
def small_disk(tmp_path):
    """A folder that is a file system of 16 MiB."""
    disk = tmp_path / "disk"
    disk.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]
    mounting = subprocess.run(command, capture_output=True, text=True, check=False)
    if mounting.returncode != 0:
        pytest.skip(f"a small tmpfs cannot be mounted here: {mounting.stderr.strip()}")
    yield disk
    subprocess.run(["umount", disk], check=True)


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    """The environment that preloads shim.c."""
    if SANITIZED:
        pytest.skip("a sanitizer's runtime must be the first to intercept system calls")
    library = tmp_path_factory.mktemp("shim") / "shim.so"
    source = Path(__file__).with_name("shim.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-o", library, source], check=True)
    return {"LD_PRELOAD": str(library)}
