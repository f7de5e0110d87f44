import collections
import json
import warnings
import zlib

import numpy as np
import torch

from tests.ops import notation
from tests.ops.record import (
    blas,
    construction,
    departures,
    indexing,
    linalg,
    networks,
    order,
    pairwise,
    products,
    reduction,
    shape,
    statistics,
    unary,
    windows,
)

FAMILIES = [
    *(indexing, reduction, pairwise, construction, unary, shape, order, blas, products, linalg),
    *(windows, networks, statistics),
]


def cases_of(family):
    """Each generator has a seed of its own, so that editing one leaves the others' lines alone."""
    for generate in family.GENERATORS:
        yield from generate(np.random.default_rng(zlib.crc32(generate.__name__.encode())))


def record(family):
    lines, left_out = {}, collections.Counter()
    for op, args in cases_of(family):
        try:
            want, rule = departures.expected(op, args)
        except departures.LeftOut as reason:
            left_out[str(reason)] += 1
            continue
        case = {"op": op, "args": args, "want": want} | ({"rule": rule} if rule else {})
        lines[json.dumps(notation.encode(case), separators=(",", ":"))] = op
    name = family.__name__.rpartition(".")[2]
    text = "".join(f"{line}\n" for line in sorted(lines, key=lines.get))
    (notation.FOLDER / f"{name}.jsonl").write_text(text)
    print(f"{name}: {len(lines)} cases; left out: {dict(left_out)}")


def main():
    warnings.simplefilter("ignore")
    torch.set_default_dtype(torch.float64)
    torch.set_num_threads(1)
    print(f"PyTorch {torch.__version__}")
    for family in FAMILIES:
        record(family)


main()
