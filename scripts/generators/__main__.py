"""Usage: python -m scripts.generators BINARY, from the repository's root."""

import re
import subprocess
import sys
from pathlib import Path

from scripts.generators import generate
from scripts.generators.table import Op, fetch_ops


def ops_of(binary: str) -> list[Op]:
    command = [binary, "--port", "0", "--store", "memory"]
    with subprocess.Popen(command, env={}, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                if found := re.search(r"listening on (\S+)", line):
                    return fetch_ops(found[1])
        finally:
            server.terminate()
    raise SystemExit(f"{binary} did not start")


for path, text in generate(ops_of(sys.argv[1])).items():
    Path(path).write_text(text, encoding="utf-8")
