"""`cmake --install` and the Debian package, each tried in a folder outside the checkout."""

import os
import re
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.acceptance.test_manual import BLOCK, Newcomer
from tests.support.server import BINARY, ROOT, Server

pytestmark = pytest.mark.xdist_group("packages")

BUILD = BINARY.parent
UNIT = "lib/systemd/system/tensord.service"


def run(*command, env=None, **options):
    """Its standard output, if it succeeds."""
    done = subprocess.run(
        command,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        check=False,
        **options,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def get(server, path):
    with closing(server.client()) as client:
        return client.request("GET", path).json()


def program_of(unit):
    return Path(re.search(r'^ExecStart="(.*)"$', unit.read_text(), re.MULTILINE)[1])


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The prefix, which is given as a relative path with a space in it."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", BUILD, "--prefix", "a prefix", cwd=folder)
    return folder / "a prefix"


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, umask=0o077)
    (package,) = folder.glob("*.deb")
    return package


@pytest.fixture(scope="module")
def unpacked(deb):
    """The package's /usr. Its control files are in ../DEBIAN."""
    run("dpkg-deb", "--raw-extract", deb, deb.parent / "root")
    return deb.parent / "root/usr"


@pytest.fixture(params=["installed", "unpacked"])
def prefix(request, monkeypatch):
    """Each install in turn. `Server` starts its program."""
    folder = request.getfixturevalue(request.param)
    monkeypatch.setattr("tests.support.server.BINARY", folder / "bin/tensord")
    return folder


def test_it_runs_the_readme_and_keeps_a_tensor_over_a_restart(prefix, tmp_path):
    reader = Newcomer(tmp_path, stack=None)
    with Server(store=tmp_path / "store") as server:
        assert Path(f"/proc/{server.process.pid}/exe").resolve() == prefix / "bin/tensord"
        reader.authority = f"127.0.0.1:{server.port}"
        for language, text in BLOCK.findall((ROOT / "README.md").read_text()):
            if text.startswith("$ curl"):
                reader.follow(language, text)
    with Server(store=tmp_path / "store") as server:
        table = get(server, "/v1/sessions/shop/tensors/table")
    assert table["data"] == [[1.0, 0.0], [0.6, 0.8], [0.0, 1.0]]


def test_the_cuda_module_is_looked_for_under_the_prefix(installed, tmp_path, monkeypatch):
    moved = shutil.copytree(installed, tmp_path / "moved")
    page = (moved / "share/man/man1/tensord.1").read_text()
    module = moved / re.search(rf'"{re.escape(str(installed))}/(.*\.so)"', page)[1].replace(
        "\\", ""
    )
    module.parent.mkdir(parents=True, exist_ok=True)
    module.write_text("not a library")

    monkeypatch.setattr("tests.support.server.BINARY", moved / "bin/tensord")
    with Server() as server:
        why_not = get(server, "/v1/info")["why_no_gpu"]
    assert why_not.endswith("tensord-cuda.so: file too short")


def test_the_man_page_is_clean_and_says_all_that_help_does(prefix):
    (page,) = prefix.glob("share/man/man1/tensord.1*")
    assert run("mandoc", "-T", "lint", page) == ""

    words = re.sub(".\b", "", run("mandoc", "-T", "ascii", page)).split()
    flags = re.findall("^  --.*", run(BINARY, "--help"), re.MULTILINE)
    assert len(flags) > 20
    assert " ".join(" ".join(flags).split()) in " ".join(words)


def test_the_unit_starts_the_installed_program(installed, unpacked):
    assert program_of(installed / UNIT) == installed / "bin/tensord"
    assert program_of(unpacked / UNIT) == Path("/usr/bin/tensord")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(installed):
    said = run("bash", "-c", 'systemd-analyze verify --man=no "$0" 2>&1', installed / UNIT)
    assert "tensord" not in said


def test_destdir_holds_the_files_but_is_not_named_in_them(tmp_path):
    staging, target = tmp_path / "staging", tmp_path / "target"
    run("cmake", "--install", BUILD, "--prefix", target, env={"DESTDIR": staging})
    staged = staging / target.relative_to("/")
    assert not target.exists()
    assert program_of(staged / UNIT) == target / "bin/tensord"
    assert str(staging) not in (staged / "share/man/man1/tensord.1").read_text()


def test_the_package_depends_on_what_is_linked_and_what_is_loaded(deb):
    depends = run("dpkg-deb", "--field", deb, "Depends")
    names = {entry.split()[0].removesuffix("t64") for entry in depends.split(",")}
    assert {"libopenblas0-pthread", "libmicrohttpd12", "libsqlite3-0", "libpq5"} <= names
    assert {"libcurl3-gnutls", "libexpat1", "zlib1g"} <= names
    assert any(name.startswith("libzip") for name in names)


def test_the_packaged_program_is_stripped(unpacked):
    assert run("file", unpacked / "bin/tensord").endswith(", stripped\n")


def test_only_the_settings_are_private_whatever_the_umask(deb):
    rows = [line.split() for line in run("dpkg-deb", "--contents", deb).splitlines()]
    assert {row[1] for row in rows} == {"root/root"}
    usual = ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--")
    assert {row[-1]: row[0] for row in rows if row[0] not in usual} == {
        "./etc/tensord.env": "-rw-------"
    }


def test_the_settings_are_a_conffile_that_names_real_variables_and_sets_none(unpacked):
    assert (unpacked / "../DEBIAN/conffiles").read_text() == "/etc/tensord.env\n"
    settings = (unpacked / "../etc/tensord.env").read_text()
    assert not re.search(r"^[^#\n]", settings, re.MULTILINE)
    named = {name.lower().replace("_", "-") for name in re.findall(r"TENSORD_(\w+)", settings)}
    assert {"token"} <= named <= set(re.findall(r"--([a-z-]+)", run(BINARY, "--help")))


@pytest.mark.parametrize("booted", [True, False], ids=["systemd", "no systemd"])
def test_the_maintainer_scripts_manage_the_service_and_spare_the_store(unpacked, tmp_path, booted):
    root = shutil.copytree(unpacked.parent, tmp_path / "root")
    link = root / "etc/systemd/system/multi-user.target.wants/tensord.service"
    store = root / "var/lib/private/tensord/store"
    store.mkdir(parents=True)
    if booted:
        (root / "run/systemd/system").mkdir(parents=True)

    # These two would reach the host's own systemd.
    for name in ("systemctl", "deb-systemd-invoke"):
        (tmp_path / name).write_text('#!/bin/sh\necho "asked to $1"\n')
        (tmp_path / name).chmod(0o755)
    env = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "DPKG_ROOT": root,
        "DPKG_MAINTSCRIPT_PACKAGE": "tensord",
    }

    def expect(calls, actions, enabled):
        said = run("sh", "-ec", calls, env=env, cwd=root / "DEBIAN")
        assert re.findall("asked to (.*)", said) == (actions if booted else [])
        assert link.is_symlink() == enabled
        assert store.exists()

    upgrade = "./prerm upgrade 2; ./postrm upgrade 2; ./postinst configure 1"
    remove = "./prerm remove; ./postrm remove"
    expect("./postinst configure ''", ["daemon-reload", "start"], enabled=True)
    expect(upgrade, ["daemon-reload", "try-restart"], enabled=True)
    link.unlink()  # as `systemctl disable` does
    expect(upgrade, ["daemon-reload", "try-restart"], enabled=False)
    expect(remove, ["stop", "daemon-reload"], enabled=False)
    expect("./postinst configure 2", ["daemon-reload", "start"], enabled=True)
    expect(f"{remove}; ./postrm purge", ["stop", "daemon-reload"], enabled=False)
