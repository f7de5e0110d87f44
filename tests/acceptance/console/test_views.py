"""What the table, the heat map and the histogram show, against NumPy."""

import re
from decimal import Decimal

import ml_dtypes
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.client import DTYPES
from tests.support.server import SANITIZED, Server

REDUCTIONS = {
    "magnitude": lambda block: max(abs(value) for value in block.ravel().tolist()),
    "max": np.max,
    "min": np.min,
    "mean": lambda block: block.mean(dtype=np.float64),
}


def is_float(array):
    return "float" in array.dtype.name


def wide(array):
    """NumPy cannot compute on bfloat16, and a 16-bit float is shown as the equal float32."""
    return array.astype(np.float32) if is_float(array) and array.itemsize == 2 else array


def whole_range(rng, dtype, shape):
    """Random finite bits, with the dtype's extremes among them."""
    if dtype == np.bool_:
        return rng.random(shape) < 0.1
    array = np.frombuffer(rng.bytes(np.prod(shape) * dtype.itemsize), dtype).copy()
    limits = ml_dtypes.finfo(dtype) if is_float(array) else np.iinfo(dtype)
    with np.errstate(invalid="ignore"):
        array[~np.isfinite(wide(array))] = 1
    array[:2] = limits.min, limits.max
    return array.reshape(shape)


def exact(text):
    """A decimal, so that a digit too many is a difference."""
    return Decimal({"true": "1", "false": "0"}.get(text.lower(), text))


def same(text, value):
    return text == "NaN" if value != value else exact(text) == exact(str(value))


def assert_rows(rows, expected):
    assert [len(row) for row in rows] == [len(row) for row in expected]
    pairs = zip(sum(rows, []), np.concatenate(expected), strict=True)  # noqa: RUF017
    assert [(text, value) for text, value in pairs if not same(text, value)] == []


def assert_heat_map(console, array, index=..., reduction="magnitude"):
    """Each cell is its block's reduction, and each element is in one block. Gives their number."""
    places = np.arange(array.size).reshape(array.shape)[index]
    places = places.reshape(-1, places.shape[-1])
    matrix = wide(array)[index].reshape(places.shape)
    position = np.full(array.size, -1)
    position[places.ravel()] = np.arange(places.size)

    def locate(text):
        flat = np.ravel_multi_index([int(i) for i in text.split(",")], array.shape)
        return divmod(position[flat], places.shape[1])

    covered = np.zeros(places.shape, int)
    cells = console.cells()
    for cell in cells:
        first, last, text = re.fullmatch(r"\[(.*?)\](?: to \[(.*)\]:| =) (.*)", cell).groups()
        (top, left), (bottom, right) = locate(first), locate(last or first)
        block = matrix[top : bottom + 1, left : right + 1]
        covered[top : bottom + 1, left : right + 1] += 1
        expected = REDUCTIONS[reduction](block) if last else block[0, 0]
        if reduction == "mean":
            assert float(text) == pytest.approx(expected, abs=1e-12), cell
        else:
            assert same(text, block.dtype.type(expected) if is_float(block) else expected), cell
    assert (covered == 1).all()
    return len(cells)


def assert_histogram(console, array):
    """Each bin has the count of its stated range. Gives their total."""
    values, repeats = np.unique(wide(array), return_counts=True)
    values = values.astype(np.float64 if is_float(array) else object)
    number = float if is_float(array) else lambda text: int(exact(text))
    total = 0
    for cell in console.cells():
        low, high, only, count = re.fullmatch(
            r"(?:(.*) ≤ x < (.*)|x = (.*)): ([\d,]+) elements?", cell
        ).groups()
        if only:
            inside = values == number(only)
        else:
            inside = (values >= number(low)) & (values < number(high))
        inside &= values != -np.inf
        expected = repeats[inside].sum()
        assert int(count.replace(",", "")) == expected, cell
        total += expected
    return total


def test_every_dtype_over_its_whole_range(console, session, rng):
    arrays = {dtype.name: whole_range(rng, dtype, (515, 7)) for dtype in DTYPES.values()}
    session.put(**arrays)
    for name, array in arrays.items():
        console.open_tensor(session, name)
        assert_rows(console.table()[2], wide(array)[:64])
        figures = console.figures()
        assert same(figures["Min"], wide(array).min()), name
        assert same(figures["Max"], wide(array).max()), name
        console.open_tensor(session, name, view="map")
        assert assert_heat_map(console, array) < array.size
        console.open_tensor(session, name, view="histogram")
        assert assert_histogram(console, array) == array.size


def test_float32_has_its_shortest_digits(console, session):
    powers = np.ldexp(np.float32(1), np.arange(-149, 128))
    ties = np.arange(1, 200, dtype=np.float32) / 2048
    values = np.concatenate([np.float32([0.1, 1, -0.0, 1e16, 1e-5]), powers, ties])
    session.put(x=values)
    console.open_tensor(session, "x")
    columns, labels, rows = console.table()
    assert rows[0][:5] == ["0.1", "1.0", "-0.0", "1e+16", "1e-5"]
    assert (columns[:2], labels[:2]) == (["+0", "+1"], ["0", "10"])
    assert_rows(rows, [values[i : i + 10] for i in range(0, values.size, 10)])


def test_the_table_pages_to_the_far_corner(console, session, rng):
    array = rng.integers(-(2**63), 2**63, (5, 30, 70))
    session.put(x=array)
    console.open_tensor(session, "x")
    console.button("Last rows").click()
    expect(console.page.get_by_text("129–150 of 150 rows")).to_be_visible()  # noqa: RUF001
    console.button("Last columns").click()
    expect(console.page.get_by_text("65–70 of 70 columns")).to_be_visible()  # noqa: RUF001
    console.page.reload()
    console.settle()
    columns, labels, rows = console.table()
    assert (columns[0], labels[0], labels[-1]) == ("64", "4, 8", "4, 29")
    assert_rows(rows, array[4, 8:, 64:])


def test_slices_follow_numpy_in_every_view(console, session, rng):
    array = rng.standard_normal((4, 300, 9)).astype(np.float32)
    session.put(x=array)
    slices = {
        "::-1, 5:290, 1::3": np.s_[::-1, 5:290, 1::3],
        "-1, 1000:-20:-2": np.s_[-1, 1000:-20:-2],
        "None, ..., 2,": np.s_[..., 2],
        "1:2, 7, ::-4": np.s_[1:2, 7, ::-4],
    }
    for text, index in slices.items():
        part = array[index]
        console.open_tensor(session, "x", slice=text)
        assert_rows(console.table()[2], part.reshape(-1, part.shape[-1])[:64, :32])
        figures = console.figures()
        assert figures["Shape"] == str(list(part.shape))
        assert float(figures["Mean"]) == pytest.approx(part.mean(dtype=np.float64), rel=1e-3)
        assert float(figures["Std"]) == pytest.approx(part.std(dtype=np.float64), rel=1e-3)
        console.open_tensor(session, "x", slice=text, view="map")
        assert_heat_map(console, array, index)
        console.open_tensor(session, "x", slice=text, view="histogram")
        assert assert_histogram(console, part) == part.size


def test_the_mean_has_digits_enough_to_lie_among_the_elements(console, session):
    cases = [
        (np.arange(12341, 12344), "12342", "0.816497"),
        (np.arange(500) * 7 + 1_700_000_000, "1700001746.5", "1010.36"),
        (np.full(3, 0.1, np.float32), "0.1", "0"),
        (np.array([-1232, 1232], DTYPES["BF16"]), "0", "1.2e+3"),
    ]
    session.put(**{f"x{i}": case[0] for i, case in enumerate(cases)})
    for i, (_, mean, std) in enumerate(cases):
        console.open_tensor(session, f"x{i}", view="map")
        figures = console.figures()
        assert (figures["Mean"], figures["Std"]) == (mean, std)


def test_a_histogram_that_is_counted_in_pieces(console, session, rng):
    """Each row is two pieces of unlike sizes, and the last row's have no partners."""
    shape = (3, 2**20 + 5)
    floats = rng.standard_normal(shape, np.float32).round(2)
    floats[:, [0, 1, 2, -3, -2, -1]] = [np.nan, np.inf, -np.inf] * 2
    session.put(floats=floats, ints=rng.integers(-999, 999, shape, np.int16))
    console.open_tensor(session, "floats", view="histogram")
    assert assert_histogram(console, floats) == floats.size - 18
    expect(console.page.get_by_text("Not drawn: 6 below, 6 above, 6 NaN")).to_be_visible()
    console.open_tensor(session, "ints", view="histogram")
    assert assert_histogram(console, session.get("ints")) == floats.size


def test_a_bad_slice_is_explained_and_can_be_mended(console, session):
    session.put(x=np.arange(6).reshape(2, 3))
    console.open_tensor(session, "x")
    box = console.page.get_by_label("Slice")
    for text, complaint in {"5": "dim 0 has size 2", "a:b": "cannot read part 1"}.items():
        box.fill(text)
        box.press("Enter")
        expect(console.problem).to_contain_text(complaint)
        expect(box).to_have_attribute("aria-invalid", "true")
    box.fill("[1, 2]")
    box.press("Enter")
    expect(console.page.get_by_role("region", name="Table")).to_have_text("5")


def test_every_rank_up_to_the_limit(console, session):
    arrays = {f"rank{rank}": np.arange(2 ** min(rank, 6)) for rank in (0, 1, 2, 3, 15, 16)}
    for name, values in arrays.items():
        rank = int(name[4:])
        array = values.reshape(([1] * 10 + [2] * 6)[16 - rank :])
        session.put(**{name: array})
        console.open_tensor(session, name, view="histogram")
        assert assert_histogram(console, array) == array.size
        console.open_tensor(session, name, view="map")
        if rank == 0:
            expect(console.readout).to_have_text("[] = 0")
            continue
        assert assert_heat_map(console, array) == array.size
        console.open_tensor(session, name)
        assert_rows(console.table()[2], array.reshape(-1, 2))


def test_tensors_with_little_to_draw(console, session):
    session.put(empty=np.zeros((3, 0)), nans=np.full(4, np.nan))
    for view in ("table", "map", "histogram"):
        console.open_tensor(session, "empty", view=view)
        expect(console.page.get_by_text("No elements")).to_be_visible()
    console.open_tensor(session, "nans", view="histogram")
    expect(console.page.get_by_text("No finite elements")).to_be_visible()
    console.open_tensor(session, "nans", view="map")
    assert console.cells() == [f"[{i}] = NaN" for i in range(4)]

    narrow = [
        np.zeros(9, np.float32),
        np.full(9, -0.1),
        np.float32([1, np.nextafter(np.float32(1), np.float32(2))]),
        np.float32([0, 1e-45, 3e-45]),
        np.array([-5e-324, 5e-324]),
        np.array([-5e-324, 1e300]),
        np.uint64([2**64 - 1, 2**64 - 3]),
    ]
    for i, array in enumerate(narrow):
        session.put(**{f"narrow{i}": array})
        console.open_tensor(session, f"narrow{i}", view="histogram")
        assert assert_histogram(console, array) == array.size
        console.open_tensor(session, f"narrow{i}", view="map")
        assert_heat_map(console, array)


def test_nan_and_infinities_are_counted_and_marked(console, session, rng):
    array = rng.standard_normal((600, 4)).astype(np.float32)
    array[0] = np.nan, np.inf, -np.inf, np.inf
    session.put(x=array)
    console.open_tensor(session, "x")
    assert console.table()[2][0] == ["NaN", "Infinity", "-Infinity", "Infinity"]
    figures = console.figures()
    assert (figures["NaN"], figures["Infinite"]) == ("1", "3")
    assert same(figures["Finite min"], array[1:].min())
    assert same(figures["Finite max"], array[1:].max())

    console.open_tensor(session, "x", view="map", blocks="min")
    assert_heat_map(console, array, reduction="min")
    expect(console.page.locator(".legend")).to_contain_text("NaN-Infinity")
    console.open_tensor(session, "x", view="histogram")
    assert assert_histogram(console, array) == array.size - 4
    expect(console.page.get_by_text("Not drawn: 1 below, 2 above, 1 NaN")).to_be_visible()


def test_blocks_that_do_not_divide_the_shape(console, session, rng):
    arrays = {"matrix": rng.standard_normal((259, 389)), "vector": rng.standard_normal(24_577)}
    session.put(**arrays)
    for name, reduction in [("matrix", "mean"), ("matrix", "max"), ("vector", "magnitude")]:
        console.open_tensor(session, name, view="map", blocks=reduction)
        assert assert_heat_map(console, arrays[name], reduction=reduction) < arrays[name].size


def test_blocks_of_rows_that_are_not_evenly_spaced(console, session, rng):
    array = rng.integers(-128, 128, (2, 4, 800), np.int8)
    session.put(x=array)
    console.open_tensor(session, "x", view="map", slice=":, 1:")
    assert assert_heat_map(console, array, np.s_[:, 1:]) < array[:, 1:].size


def test_one_outlier_is_seen_and_followed_to_its_element(console, session, rng):
    array = rng.random((1500, 1500), np.float32)
    array[1234, 567] = -40
    session.put(x=array)
    console.open_tensor(session, "x", view="map")
    expect(console.page.get_by_text("largest magnitude of a 12 × 8 block")).to_be_visible()  # noqa: RUF001
    pixels = console.page.locator("canvas").evaluate(
        """c => [...new Uint32Array(c.getContext("2d").getImageData(0, 0, 188, 125).data.buffer)]"""
    )
    assert pixels.count(pixels[1234 // 12 * 188 + 567 // 8]) == 1

    box = console.plot.bounding_box()
    console.plot.click(position={"x": box["width"] * 70.5 / 188, "y": box["height"] * 102.5 / 125})
    expect(console.readout).to_have_text("[1234, 567] = -40.0")
    console.page.keyboard.press("Enter")
    expect(console.page.locator("td").first).to_have_text("-40.0")


def test_a_bin_divides_into_finer_ones(console, session, rng):
    floats = np.append(rng.standard_normal(3000), 1000).astype(np.float32)
    for name, array in {"floats": floats, "ints": whole_range(rng, DTYPES["I64"], 3000)}.items():
        session.put(**{name: array})
        console.open_tensor(session, name, view="histogram")
        tallest = int(re.search(r": ([\d,]+)", console.readout.text_content())[1].replace(",", ""))
        console.plot.press("Enter")
        expect(console.button("Whole range")).to_be_visible()
        assert assert_histogram(console, array) == tallest
        omitted = console.page.get_by_text("Not drawn").text_content().replace(",", "")
        assert sum(map(int, re.findall(r"\d+", omitted))) == array.size - tallest


@pytest.mark.skipif(SANITIZED, reason="too slow under a sanitizer")
def test_views_need_little_memory_and_send_little_back(console_at):
    """The tensor takes 64 MiB of the server's 88."""
    with Server("--max-memory", "88M") as server:
        session = server.client().session(durable=False)
        session.store("randn", shape=[4096, 4096], dtype="float32", seed=1, out="x")
        session.store("slice_put_", input="x", slice="9, 9", values="NaN")
        console = console_at(server.url)
        console.open_tensor(session, "x", view="histogram")
        counts = [re.search(r": ([\d,]+)", cell)[1] for cell in console.cells()]
        assert sum(int(count.replace(",", "")) for count in counts) == 4096**2 - 1
        console.open_tensor(session, "x", view="map")
        expect(console.readout).to_have_text("[0, 0] to [31, 21]: NaN")
        session.store("reshape", input="x", shape=[16, 256, 4096], out="x")
        console.open_tensor(session, "x", view="map", slice=":, 1:")
        expect(console.readout).to_have_text("[0, 1, 0] to [0, 32, 21]: NaN")
        runs = [request for request in console.requests if request.url.endswith("/run")]
        assert max(request.sizes()["responseBodySize"] for request in runs) < 100_000


@pytest.mark.parametrize("held_path", ["tensors/x?*", "run"])
def test_a_late_reply_does_not_replace_a_newer_view(console, session, held_path):
    session.put(x=np.array([111, 222]))
    console.open("sessions", session.name)
    with console.holding(f"**/{held_path}"):
        console.open_tensor(session, "x", wait=False)
    console.open_tensor(session, "x", slice="1:")
    assert console.table()[2] == [["222"]]

    console.release()
    for _ in range(5):  # more round trips than the old view would need
        console.page.evaluate("fetch('v1/info').then((reply) => reply.text())")
    assert console.table()[2] == [["222"]]
    assert console.figures()["Min"] == "222"
