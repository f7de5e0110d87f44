"""The headline jobs as a bar chart."""

import statistics
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

WINS, LOSES, RULE = "#2b6cb0", "#c05621", "#444444"


def draw(ratios: dict[str, float], path: Path) -> None:
    names = sorted(ratios, key=ratios.__getitem__)
    values = [ratios[name] for name in names]
    mean = statistics.geometric_mean(values)

    left, right = min(0.5, values[0] / 1.5), 1.5 * max(1, values[-1])
    figure = Figure(figsize=(9, 0.24 * len(names) + 1), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlim=(left, right))
    colours = [WINS if value >= 1 else LOSES for value in values]
    bars = axes.barh(names, [value - 1 for value in values], left=1, color=colours)
    axes.bar_label(bars, [f"{value:.1f}" for value in values], padding=3, fontsize=8)
    axes.axvline(1, color=RULE, linewidth=1)
    axes.axvline(mean, color=RULE, linewidth=1, linestyle=":", label=f"geometric mean, {mean:.1f}")
    ticks = [tick for tick in (0.1, 0.2, 0.5, 1, 2, 3, 5, 10, 20, 50) if left <= tick < right]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_xlabel("times faster over HTTP than the fastest peer in-process")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(y=0.01)
    axes.legend(loc="lower right", frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tensord"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
