"""Writes files from the op table, as GET /v1/ops gives it."""

from scripts.generators import javascript, python, reference
from scripts.generators.table import Op


def generate(ops: list[Op]) -> dict[str, str]:
    """The text of each file, by its path from the repository's root."""
    return reference.files(ops) | python.files(ops) | javascript.files(ops)
