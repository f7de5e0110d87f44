"""Runs every command and program on the pages that newcomers follow, and checks what they show.

They run in order, in a project beside the checkout, against the server that the README starts. Only
the port is changed. In what a page shows as output, `…` stands for any text.
"""

import os
import re
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.server import ROOT

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ", re.MULTILINE)
RUNNERS = {"js": ("node", "try.mjs"), "python": ("python", "try.py"), "php": ("php", "try.php")}

pytestmark = pytest.mark.xdist_group("one newcomer")


def assert_shows(shown, printed):
    pattern = ".*".join(map(re.escape, shown.strip().split("…")))
    assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"{printed}\nis not\n{shown}"


def split_command(text):
    """The fewest lines that bash can parse, and the rest."""
    lines = text.splitlines(keepends=True)
    for count in range(1, len(lines) + 1):
        command = "".join(lines[:count])
        parsed = subprocess.run(["bash", "-n", "-c", command], capture_output=True, check=False)
        if parsed.returncode == 0:
            return command, "".join(lines[count:])
    raise AssertionError(f"this is no command:\n{text}")


class Newcomer:
    def __init__(self, home, stack):
        (home / "tensord").symlink_to(ROOT)
        self.project = home / "project"
        self.project.mkdir()
        (self.project / "examples").symlink_to(ROOT / "examples")
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("TENSORD_")}
        self.stack = stack
        self.authority = None

    def serve(self, command):
        env = self.env | {"TENSORD_PORT": "0", "TENSORD_STORE": str(self.project.parent / "store")}
        server = subprocess.Popen(
            ["bash", "-c", command], cwd=ROOT, env=env, stderr=subprocess.PIPE, text=True
        )
        self.stack.enter_context(server)
        self.stack.callback(server.send_signal, signal.SIGINT)
        ready = next(line for line in server.stderr if "listening on" in line)
        self.authority = re.search(r"http://([\d.:]+)", ready)[1]
        self.env["TENSORD_URL"] = f"http://{self.authority}"

    def shell(self, script):
        activate = "[[ ! -d .venv ]] || . .venv/bin/activate\n"
        command = ["bash", "-e", "-c", activate + self.localised(script)]
        ran = subprocess.run(
            command, cwd=self.project, env=self.env, capture_output=True, text=True, check=False
        )
        assert ran.returncode == 0, f"{script}\n{ran.stdout}{ran.stderr}"
        return ran.stdout

    def localised(self, text):
        assert "8080" not in text.replace("127.0.0.1:8080", ""), "it would reach another server"
        return text.replace("127.0.0.1:8080", self.authority)

    def follow(self, language, text):
        if text.startswith("scripts/serve"):
            serving, testing = text.splitlines()
            self.serve(serving)
            assert f"\n{testing.split()[0]} " in (ROOT / ".ci/run").read_text()
        elif language == "sh":
            self.shell(text)
        elif language == "console":
            for command, shown in map(split_command, COMMAND.split(text)[1:]):
                assert_shows(shown, self.shell(command))
        else:
            runner, name = RUNNERS[language]
            (self.project / name).write_text(self.localised(text))
            assert_shows("\n".join(re.findall("→ (.*)", text)), self.shell(f"{runner} {name}"))


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    """One who has been through the README."""
    with ExitStack() as stack:
        reader = Newcomer(tmp_path_factory.mktemp("home"), stack)
        read(reader, "README.md")
        yield reader


def read(reader, page):
    blocks = BLOCK.findall((ROOT / page).read_text())
    assert blocks
    for language, text in blocks:
        reader.follow(language, text)


@pytest.mark.parametrize("page", ["docs/clients.md", "docs/recipes.md", "docs/dask.md"])
def test_a_page_after_the_readme(newcomer, page):
    read(newcomer, page)


def test_the_declarations_accept_right_code_and_refuse_wrong(newcomer):
    (newcomer.project / "use.mts").write_text(Path(__file__).with_name("use.mts").read_text())
    newcomer.shell("tsc --strict --noEmit --target es2022 --module node16 use.mts")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_python_client_installs(newcomer, source, tmp_path):
    """From git it is the last commit's, and not the working tree's."""
    if source == "wheel":
        newcomer.shell(f"../tensord/scripts/package wheel {tmp_path}")
    what = {"wheel": f"{tmp_path}/*.whl", "git": f"git+file://{ROOT}#subdirectory=clients/python"}
    newcomer.shell(f"pip install --no-deps --target {tmp_path}/site {what[source]}")
    for part in ("py.typed", "dask/__init__.py", "_numpy/__init__.py"):
        assert (tmp_path / "site/tensord" / part).exists()
    use = "import tensord as t; print(t.__file__, t.Client('http://127.0.0.1:8080').eye(2).sum().item())"
    printed = newcomer.shell(f'PYTHONPATH={tmp_path}/site python -c "{use}"')
    assert printed == f"{tmp_path}/site/tensord/__init__.py 2.0\n"


def test_the_packages_and_the_changelog_have_the_servers_version(client):
    version = client.request("GET", "/v1/info").json()["version"]
    assert f'"version": "{version}"' in (ROOT / "clients/js/package.json").read_text()
    assert f'version = "{version}"' in (ROOT / "clients/python/pyproject.toml").read_text()
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
