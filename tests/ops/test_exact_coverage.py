"""That a new op cannot be left out of the tests against exact arithmetic."""

import re
from pathlib import Path

TAKE_NO_FLOAT_ELEMENTS = {
    *(
        "bitwise_and",
        "bitwise_or",
        "bitwise_xor",
        "bitwise_not",
        "numel",
        "eye",
        "randn",
        "randperm",
    ),
    *("zeros", "ones", "zeros_like", "ones_like", "zero", "append_", "rename", "delete"),
    *("one_hot", "lookup"),
}


def test_every_op_is_named_in_them(table):
    here = Path(__file__)
    text = "".join(p.read_text() for p in here.parent.glob("test_exact_*.py") if p != here)
    assert table.keys() - set(re.findall(r'"(\w+)"', text)) == TAKE_NO_FLOAT_ELEMENTS
