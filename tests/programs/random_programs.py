"""Grows a random program by running each step alone, where nothing can fuse.

Each result is checked against NumPy's and then stands in for it, so a rounding that a step is free
to choose cannot pile up into a false alarm.
"""

from dataclasses import dataclass, field

import numpy as np

from tests.programs.random_steps import Drawer, is_float


@dataclass
class Program:
    initial: dict  # the stored tensors before the first step
    inputs: dict
    steps: list = field(default_factory=list)
    values: dict = field(default_factory=dict)  # what each name holds after the last step
    stored: list = field(default_factory=list)  # those of the names that the session holds


def check_against_numpy(actual, drawn):
    expected = np.asarray(drawn.expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), drawn.step
    agrees = actual == expected
    if is_float(expected):
        with np.errstate(all="ignore"):
            slack = drawn.ulps * np.spacing(np.abs(expected)).astype(np.float64)
            slack += 0 if drawn.magnitude is None else 1e-12 * drawn.magnitude
            agrees |= np.abs(actual.astype(np.float64) - expected) <= slack
        agrees |= np.isnan(actual) & np.isnan(expected)
    assert agrees.all(), f"{drawn.step} gave {actual[~agrees]}, not {expected[~agrees]}"


def start(random, shape):
    initial = {
        "a": random.standard_normal(shape).astype(np.float32),
        "b": random.standard_normal(shape).astype(np.float32),
        "h": random.standard_normal(shape).astype(np.float16),
        "n": random.integers(-100, 100, shape, np.int32),
    }
    inputs = {
        "row": random.standard_normal(shape[-1]).astype(np.float32),
        "mask": random.random(shape) < 0.5,
    }
    return Program(initial, inputs, values=initial | inputs, stored=list(initial))


def choose_target(drawer, program):
    """A new or a reused name: mostly a temporary's, sometimes a stored tensor's."""
    fresh = f"v{len(program.steps)}"
    temporaries = [name for name in program.values if name not in program.stored]
    if drawer.random.random() < 0.1:
        return "out", drawer.pick([fresh, drawer.pick(program.stored)])
    return "as", drawer.pick([fresh, fresh, fresh, drawer.pick(temporaries)])


def is_worth_continuing(value, shape):
    """Left alone, a long chain soon shrinks to one element or a constant, which hides mistakes."""
    sample = value.ravel()[:64]
    return value.size * 4 >= np.prod(shape) and len(np.unique(sample)) * 4 >= sample.size


def grow(session, seed, shape, length, chaining=0.6):
    """`chaining` is the chance that a step continues from the one before. Overwrites `session`."""
    random = np.random.default_rng(seed)
    program = start(random, shape)
    drawer = Drawer(random, program.values)
    session.put(**program.values)
    latest, largest = "a", 3 * np.prod(shape)
    while len(program.steps) < length:
        in_place = random.random() < (1 - chaining) / 2
        name = drawer.pick(program.stored if in_place else program.values)
        drawn = drawer.draw(
            latest if not in_place and random.random() < chaining else name, in_place
        )
        if drawn is None or drawn.expected.size > largest:
            continue
        if in_place:
            step = alone = drawn.step | {"op": f"{drawn.step['op']}_"}
            target = name
        else:
            key, target = choose_target(drawer, program)
            step, alone = drawn.step | {key: target}, drawn.step | {"out": target}
            if key == "out" and target not in program.stored:
                program.stored.append(target)
        session.call(alone["op"], **{k: v for k, v in alone.items() if k != "op"})
        program.values[target] = session.get(target)
        check_against_numpy(program.values[target], drawn)
        program.steps.append(step)
        if not in_place and is_worth_continuing(program.values[target], shape):
            latest = target
    return program


def reset(session, program):
    """Leaves only the program's initial tensors in the session that grew it."""
    session.run([{"op": "delete", "input": name} for name in program.values])
    session.put(**program.initial)
