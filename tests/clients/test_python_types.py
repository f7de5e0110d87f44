"""What a Python expression knows without being computed, and how it meets NumPy and notebooks."""

import random

import numpy as np
import pytest

import tensord
from scripts.generators import table
from tests.sharded.support import runs, watching


@pytest.fixture
def x(shop):
    shop["x"] = np.arange(6, dtype=np.float32).reshape(2, 3)
    return shop["x"]


def test_shape_dtype_ndim_and_length(remote, shop, x):
    other = remote.session()
    other["w"] = np.ones((3, 5))
    with watching() as seen:
        assert (x.shape, x.dtype, x.ndim, len(x), x.size) == ((2, 3), np.float32, 2, 2, 6)
        y = (x @ other["w"]).topk(4).indices.T
        assert (y.shape, y.dtype) == ((4, 2), np.int64)
        huge = remote.zeros(1 << 30, 1 << 20, "bfloat16").exp()
        assert (huge.shape, huge.dtype.name) == ((1 << 30, 1 << 20), "bfloat16")
        assert (np.shape(x), np.ndim(x), np.size(x, 1)) == ((2, 3), 2, 3)
        assert (np.result_type(x, np.int64), np.iscomplexobj(x)) == (np.float64, False)
    assert not runs(seen)
    with pytest.raises(TypeError, match="rank 0"):
        len(x.sum())
    with pytest.raises(tensord.InvalidRequestError, match="matmul"):
        _ = (x @ x).shape
    remote.delete_session(other.name)


def test_every_op_knows_the_type_of_its_results(server, remote, session):
    """The operands are arrays, which are not sent at first."""
    for op in table.fetch_ops(server.url):
        if op.needs_session:
            continue
        params = dict(op.example)
        for name in (p.name for p in op.params if p.type == "tensor" and p.name in params):
            params[name] = remote.literal(session.compute("clone", input=params[name]))
        subject = params.pop("input") if op.params[0].name == "input" else remote
        results = getattr(subject, op.name)(**params)
        for each in results if isinstance(results, tuple) else [results]:
            assert (each.dtype, each.shape) == (each.numpy().dtype, each.numpy().shape), op.name


def test_an_array_is_sent_only_for_a_shape_that_depends_on_it(x):
    large = np.ones((100_000, 3), bool)
    with watching() as seen:
        assert (x[0] + large).shape == (100_000, 3)
    assert sum(each.bytes for each in seen) < 1000
    assert (x[0] * large).nonzero().shape == (200_000, 2)
    assert x[x > 1].shape == (4,)


def test_a_name_has_the_shape_of_its_tensor_now(shop, x):
    doubled = x * 2
    x.append_([[1, 2, 3]])
    assert len(x) == 3
    with pytest.raises(tensord.StaleExpressionError):
        len(doubled)


def test_a_shape_that_depends_on_a_draw_fixes_it(shop):
    draw = shop.rand(100_000)
    kept = (draw < 0.5).nonzero()
    assert kept.shape == shop.put("kept", kept).shape
    shop.put_program("draw", np.exp(draw[:4]))
    assert shop.call("draw")["result"].tolist() != shop.call("draw")["result"].tolist()


def test_a_programs_expression_follows_its_writes(shop, x):
    program = shop.program()
    program["x"].append_([[1, 2, 3]])
    program["y"] = np.mean(program["x"], axis=1)
    assert (program["y"].shape, x.shape) == ((3,), (2, 3))
    with pytest.raises(TypeError, match="until the program runs"):
        len(program["y"].nonzero())
    program.run()
    assert shop["y"].tolist() == [1, 4, 2]
    with pytest.raises(TypeError, match="sent already"):
        len(program["x"])


def test_formulas_with_parameters(shop, x):
    assert shop.parameter("q", "float64", [5, 3]).linear(x).shape == (5, 2)
    scores = shop.parameter("q", "int32", ["batch", 3]).sum(1)
    shop.put_program("f", np.sqrt(scores))
    assert shop.call("f", {"q": [[1, 1, 2], [4, 4, 1]]})["result"].tolist() == [2, 3]
    rows = shop.parameter("rows", "float32", ["batch", 3])
    shop.put_program("g", np.linalg.norm(np.dot(rows, x.T), axis=1) + np.exp(rows[1, 0]))
    assert shop.call("g", {"rows": [[0, 0, 0]] * 2})["result"].tolist() == [1, 1]
    with pytest.raises(TypeError, match="free sizes"):
        len(scores)
    with pytest.raises(TypeError, match="needs a dtype"):
        np.exp(shop.parameter("q"))
    assert shop.lazy_call("f", {"q": [[1, 2, 3]]})["result"].shape == (1,)


def test_numpys_functions_stay_lazy(x):
    with watching() as seen:
        y = np.linalg.solve(np.eye(3) * 2, np.mean(np.exp(np.concatenate([x, x])), axis=0))
        assert not runs(seen)
        np.testing.assert_allclose(y.numpy(), np.exp(np.arange(6).reshape(2, 3)).mean(0) / 2, 1e-6)
    assert len(runs(seen)) == 1


@pytest.mark.parametrize(
    "lacking",
    [
        np.cbrt,
        np.fft.fft,
        np.linalg.eig,
        np.asarray,
        np.add.reduceat,
        lambda x: np.array([x, x]),
        lambda x: np.multiply.at(x, [0], 1),
        lambda x: np.exp(x, where=[True, False, True]),
        lambda x: np.sum(x, initial=1),
        lambda x: np.add(x, 1j),
        lambda x: np.exp(x, out=np.empty((2, 3))),
        lambda x: np.ones((2, 3)).__iadd__(x),
        lambda x: np.ones(9)[x],
        lambda x: x.sort(axis=0),
        lambda x: x.sum(dim=0, axis=1),
    ],
)
def test_what_tensord_lacks_raises_and_downloads_nothing(x, lacking):
    with watching() as seen, pytest.raises(TypeError):
        lacking(x)
    assert not runs(seen)


def test_numpys_views_and_out_write_through(shop, x):
    np.transpose(x)[0] = [7, 8]
    np.multiply(x, 2, out=x)
    copy = np.positive(x)
    copy += 1
    assert x.tolist() == [[14, 2, 4], [16, 8, 10]]
    with pytest.raises(TypeError, match="does not fit"):
        np.exp(x, out=x.long())


def test_habits(x):
    conversions = [x.half(), x.bfloat16(), x.long().float(), x.double(), x.bool(), x.int()]
    names = ["float16", "bfloat16", "float32", "float64", "bool", "int32"]
    assert [each.numpy().dtype.name for each in conversions] == names
    assert x.to(np.int8).clip(1, 4).tolist() == [[1, 1, 2], [3, 4, 4]]
    assert x.clip(max=1).tolist() == [[0, 1, 1], [1, 1, 1]]
    assert x.softmax(axis=0).tolist() == x.softmax(0).tolist()
    assert x.topk(1, axis=0).indices.tolist() == [[1, 1, 1]]


def test_a_keyword_tells_whose_meaning_a_method_has(x):
    assert x.var(axis=1).tolist() == pytest.approx([2 / 3] * 2)
    assert x.var(1).tolist() == x.var(dim=1).tolist() == [1, 1]
    assert x.var(dim=1, keepdims=True).tolist() == [[1], [1]]
    assert x.max(axis=1).tolist() == x.max(1).values.tolist() == [2, 5]


def test_a_notebook_shows_the_type_and_a_corner(shop, x):
    name = "<script>"
    shop[name] = np.arange(1_000_000).reshape(1000, 1000)
    with watching() as seen:
        html = shop[name]._repr_html_()
    assert sum(each.bytes for each in seen) < 2000
    assert name not in html
    for part in ("&lt;script&gt;", "int64", "(1000, 1000)", "[:8, :8]", "7007]]"):
        assert part in html
    assert "shape ()</b><pre>15.</pre>" in x.sum()._repr_html_()
    assert "No preview: there is no tensor" in shop["absent"]._repr_html_()


def test_a_formula_fails_if_a_type_that_it_assumed_has_changed(server, shop):
    other = tensord.Client(f"{server.url}/", token="another account").existing_session(shop.name)
    shop["w"], shop["v"] = [0, 0], [1.0, 2, 3]
    shop.put_program("total", np.sum(shop["w"]) + shop.parameter("a", "float64", []))
    total, sliding, dot = np.sum(shop["w"]), np.convolve(shop["v"], [1, 1]), np.dot(shop["v"], 2)
    other["w"] = [0.5, 0.9]
    other["v"].append_([4])
    for outdated in (total, sliding):
        with pytest.raises(TypeError, match="has changed since"):
            outdated.numpy()
    with pytest.raises(tensord.InvalidRequestError, match="int64 was expected"):
        shop.call("total", {"a": 0})
    assert dot.tolist() == [2, 4, 6, 8]


def test_an_operator_is_the_op_whichever_side_numpy_is_on(shop, x):
    shop["bytes"] = np.array([1, 2], np.uint8)
    with watching() as seen:
        halved, wrapped = np.float64(0.5) * x, np.int64(1) - shop["bytes"]
        product, less = np.ones((1, 2), np.int64) @ shop["later"], np.arange(3) < x
    assert not seen
    assert (halved.numpy().dtype, wrapped.tolist()) == (np.float32, [0, 255])
    assert less.tolist() == [[False] * 3, [True] * 3]
    assert np.multiply(np.float64(0.5), x).numpy().dtype == np.float64
    with pytest.raises(tensord.NotFoundError):
        product.numpy()
    assert [each.tolist() for each in divmod(+x[0], 2)] == [[0, 0, 1], [0, 1, 0]]


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("shuffle", [np.random.default_rng(0).shuffle, random.Random(0).shuffle])
def test_a_shuffle_loses_no_row(shop, shuffle):
    shop["rows"], shop["v"] = rows, v = np.arange(16).reshape(8, 2), np.arange(8)
    with pytest.raises(TypeError, match="permutation"):
        shuffle(shop["rows"])
    shuffle(shop["v"])
    assert shop["rows"].tolist() == rows.tolist()
    assert sorted(shop["v"].tolist()) == v.tolist() != shop["v"].tolist()


@pytest.mark.parametrize(
    "doubtful",
    [
        lambda x: np.einsum("ij->ji", x),
        lambda x: np.atleast_1d(x[0, 1]),
        lambda x: np.expand_dims(x[0, 1], 0),
        lambda x: np.ravel(x[0, 1]),
        np.diag,
    ],
)
def test_a_write_is_refused_where_numpy_may_or_may_not_copy(x, doubtful):
    with pytest.raises(TypeError, match="a view or a copy"):
        doubtful(x)[...] = 9
    assert 9 not in x.numpy()


def test_numpys_functions_that_write(shop, x):
    np.add.at(x, ([0, 0], [1, 1]), 2)
    np.put(x, [3, 4, 5], [7, 8])
    assert x.tolist() == [[0, 5, 2], [7, 8, 7]]
    shop["out"] = np.zeros(3, np.float32)
    assert np.sum(x, 0, out=shop["out"]).tolist() == [7, 13, 9]
    with pytest.raises(ValueError, match="shape"):
        np.sum(x, 0, out=x)
    with pytest.raises(TypeError, match="does not fit"):
        np.sum(x.half(), 0, out=shop["out"])


def test_what_float64_or_padding_would_spoil_is_refused(remote):
    stamp = 17 * 10**17
    for spoilt in (
        np.histogram(remote.literal([stamp]), [stamp, stamp + 50, stamp + 1000])[0],
        np.quantile(remote.literal([stamp + 1]), 0.5, method="lower"),
        np.convolve(remote.literal([3.0, 1, 2]), [1, np.inf]),
    ):
        with pytest.raises(TypeError, match=r"2⁵³|finite"):
            spoilt.numpy()
