"""The benchmark's own C programs, built for this machine when they are needed."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def output_of(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


@contextmanager
def compiled(source: str, *options: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / Path(source).stem
        source_path = Path(__file__).with_name(source)
        output_of("cc", "-O3", "-march=native", source_path, "-o", program, *options)
        yield program
