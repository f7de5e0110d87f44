"""A suite's findings, as Markdown: printed as they come, and kept for docs/performance.md."""

import os
import re
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def machine() -> str:
    found = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} CPUs ({found[1] if found else os.uname().machine})"


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def summary(ratios: Mapping[str, float], noun: str) -> str:
    return (
        f"Geometric mean: **{statistics.geometric_mean(ratios.values()):.2f}** over "
        f"{len(ratios)} {noun}; the lowest is {min(ratios.values()):.2f}."
    )


class Report:
    def __init__(self, suite: str) -> None:
        self._suite = suite
        self._lines: list[str] = []

    def text(self, paragraph: str) -> None:
        self._add("")
        self._add(paragraph)

    def table(self, *headings: str, align: str = "---:") -> None:
        self._add("")
        self.row(*headings)
        self.row("---", *[align] * (len(headings) - 1))

    def row(self, *cells: str) -> None:
        self._add(f"| {' | '.join(cells)} |")

    def publish(self) -> None:
        """Replaces the text between the suite's two markers in docs/performance.md."""
        page = DOCS / "performance.md"
        opening, closing = f"<!-- {self._suite} -->", f"<!-- /{self._suite} -->"
        before, rest = page.read_text().split(opening)
        after = rest.split(closing)[1]
        page.write_text("\n".join([before + opening, *self._lines, "", closing + after]))

    def _add(self, line: str) -> None:
        self._lines.append(line)
        print(line, flush=True)
