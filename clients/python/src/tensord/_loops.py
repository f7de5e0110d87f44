"""Keeps a loop such as `w = w - step; print(loss.item())` from taking quadratic time.

Each request of such a loop would repeat the steps of all those before it. A step's generation
counts the requests in that chain. Every few generations, the values that the loop carries are
downloaded, and take the place of the steps that made them.
"""

from collections.abc import Callable, Sequence

from tensord._graph import Plan, Step, Value, apply
from tensord._safetensors import Array

_GENERATIONS_PER_DOWNLOAD = 8
_MOST_GENERATIONS = 32
_MOST_ELEMENTS = 1 << 22

_TOO_LARGE = (
    "each request of this loop repeats all those before it, and what it carries is too large to "
    "download. Store that with put(name, value) in each round, and go on from session[name]"
)


def _generation(value: Value) -> int:
    return value.source.generation if isinstance(value.source, Step) else 0


def shorten(plan: Plan, compute: Callable[[Sequence[Value]], Sequence[Array]]) -> bool:
    """Downloads loop-carried values when due. Returns whether it did, which outdates `plan`."""
    new = [step for step in plan.steps if not step.generation]
    reused = {value: None for step in new for value in step.operands() if _generation(value)}
    generation = 1 + max(map(_generation, reused), default=0)

    is_shortened = False
    if generation % _GENERATIONS_PER_DOWNLOAD == 0:
        # Older values are the loop's constants, and may well be large.
        oldest = generation - _GENERATIONS_PER_DOWNLOAD // 2
        carried = [value for value in reused if _generation(value) >= oldest]
        sizes = compute([apply(value, "numel") for value in carried])
        is_shortened = sum(map(int, sizes)) <= _MOST_ELEMENTS
        if is_shortened:
            for value, array in zip(carried, compute(carried), strict=True):
                value.source = array
            generation = 1 + max(map(_generation, reused))
        elif generation >= _MOST_GENERATIONS:
            raise TypeError(_TOO_LARGE)
    for step in new:
        step.generation = generation
    return is_shortened
