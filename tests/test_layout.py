"""Includes point one way, from the server down to the base, and a type's name has one meaning."""

import re
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
STACK = [
    *("server", "proto", "core/store", "core/run", "core/ops", "core/plan", "core/backend"),
    *("core/graph", "core/backend/scalar", "core/tensor", "core/base"),
]
BACK_ENDS = ["core/backend/cpu", "core/backend/cuda"]
SUFFIXES = {".c", ".h", ".inc", ".cc", ".cpp", ".cu", ".cuh"}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)
TYPE = re.compile(r"\b(?:struct|union|enum|class) (\w+)\s\{")


def layer_of(path):
    layers = [layer for layer in STACK + BACK_ENDS if path.startswith(f"{layer}/")]
    return max(layers, key=len, default=None)


def may_include(source, header):
    layer = layer_of(source)
    if (layer, header) == ("server", "core/backend/cpu/cpu.h"):  # someone has to open the device
        return True
    top = "core/backend" if layer in BACK_ENDS else layer
    return layer_of(header) in [layer, *STACK[STACK.index(top) :]]


def sources(root):
    files = (path for top in ("core", "proto", "server") for path in (root / top).rglob("*"))
    return sorted(path for path in files if path.suffix in SUFFIXES)


def wrong_includes(root):
    """(source, header) pairs. A header is looked for as the compiler does, `..` and all."""
    wrong = []
    for source in sources(root):
        for name in INCLUDE.findall(source.read_text()):
            found = [folder / name for folder in (source.parent, root) if (folder / name).is_file()]
            if found:
                pair = tuple(str(path.resolve().relative_to(root)) for path in (source, found[0]))
                if not may_include(*pair):
                    wrong.append(pair)
    return wrong


def test_every_source_belongs_to_a_layer():
    layers = {layer_of(str(path.relative_to(ROOT))) for path in sources(ROOT)}
    assert layers - set(BACK_ENDS) == set(STACK)


def test_includes_point_down():
    assert wrong_includes(ROOT) == []


def test_no_two_types_share_a_name():
    counts = Counter(name for path in sources(ROOT) for name in TYPE.findall(path.read_text()))
    assert "td_node" in counts
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize(
    ("source", "written", "header"),
    [
        ("core/base/a.c", '"core/tensor/b.h"', "core/tensor/b.h"),
        ("core/store/a.h", "<proto/b.h>", "proto/b.h"),
        ("core/ops/a.c", '"../run/b.h"', "core/run/b.h"),
        ("core/run/a.c", '"core/backend/cpu/cpu.h"', "core/backend/cpu/cpu.h"),
        ("core/backend/cpu/kernels/a.c", '"core/run/b.h"', "core/run/b.h"),
        ("core/backend/cuda/a.cu", '"core/backend/cpu/b.h"', "core/backend/cpu/b.h"),
        ("server/a.c", '"core/backend/cpu/pool.h"', "core/backend/cpu/pool.h"),
    ],
)
def test_a_wrong_include_is_found(tmp_path, source, written, header):
    for name, text in {source: f"#include {written}\n", header: ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert wrong_includes(tmp_path) == [(source, header)]
