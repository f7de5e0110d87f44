"""The Python client's formulas and programs, against NumPy and the plain HTTP API."""

import operator

import numpy as np
import pytest

import tensord
from scripts.generators import table
from tests.support.client import DTYPES


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_every_op_gives_what_its_example_does_over_http(server, remote, session):
    ops = table.fetch_ops(server.url)
    pure = [op for op in ops if not op.needs_session]
    assert len(pure) == len(table.methods(ops)) + len(table.makers(ops))
    for op in pure:
        params = dict(op.example)
        subject = remote
        if op.params[0].name == "input":
            subject = remote.literal(session.compute("clone", input=params.pop("input")))
        actual = getattr(subject, op.name)(**params).numpy()
        expected = session.compute(op.name, **op.example)
        if isinstance(expected, dict):
            for label, array in zip(op.results, actual, strict=True):
                assert_same(array, expected[label])
        else:
            assert_same(actual, expected)


@pytest.mark.parametrize("dtype", DTYPES.values(), ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 5)], ids=str)
def test_arrays_come_back_as_they_went(shop, rng, dtype, shape):
    array = np.asarray(rng.integers(0, 100, shape)).astype(dtype)
    descriptor = shop.put("a/b 50%", array)
    assert descriptor == shop.describe("a/b 50%")
    assert (descriptor.dtype, descriptor.shape, descriptor.bytes) == (dtype, shape, array.nbytes)
    back = shop["a/b 50%"].numpy()
    assert_same(back, array)
    assert back.flags.writeable
    assert back.flags.aligned


def test_any_layout_and_byte_order(remote):
    base = np.arange(24, dtype=np.int32).reshape(4, 6)
    for array in (base.T, base[::-1, ::2], base.astype(">i4"), np.broadcast_to(base[0], (2, 6))):
        assert_same(remote.literal(array).numpy(), array.astype(np.int32))


@pytest.mark.parametrize(
    "array", [np.array([1j]), np.array(["a"]), np.array([None]), np.ma.array([1, 2], mask=[0, 1])]
)
def test_what_has_no_dtype_is_refused(shop, array):
    with pytest.raises(TypeError):
        shop["x"] = array
    assert "x" not in shop


BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift lt le gt ge eq ne matmul"


@pytest.mark.parametrize("name", BINARY.split())
def test_operators(remote, name):
    apply, a, b = getattr(operator, name), np.array([7, 2, 12]), np.array([2, 2, 5])
    for left, right in [(remote.literal(a), b), (a, remote.literal(b))]:
        assert_same(apply(left, right).numpy(), apply(a, b))


AUGMENTED = "add sub mul floordiv mod pow and or xor lshift rshift"


@pytest.mark.parametrize("name", AUGMENTED.split())
def test_augmented_assignment_changes_the_stored_tensor(shop, name):
    apply, expected = getattr(operator, f"i{name}"), np.array([7, -2, 12])
    shop["x"] = expected
    apply(shop["x"], 3)
    assert_same(shop["x"].numpy(), apply(expected, 3))


def test_plain_numbers_adapt_and_stay_exact(remote):
    narrow = remote.literal(np.float32([1, 2]))
    assert_same((narrow * [0.5, np.float64(2)]).numpy(), np.float32([0.5, 4]))
    assert (remote.literal(np.int64(1)) + (2**62 + 1)).item() == 2**62 + 2
    assert_same((-narrow + float("inf")).numpy(), np.float32([np.inf, np.inf]))


MASK = np.array([True, False, True])
KEYS = [
    1,
    -1,
    np.int8(2),
    (),
    ...,
    None,
    slice(None, None, -2),
    (0, ..., slice(1, 3)),
    [2, 0],
    MASK,
]
KEYS += [(slice(None), [1, 3]), (1, slice(None), np.array([0, 4])), ([0, 1], [2, 3])]
KEYS += [np.s_[1:, [True, False, False, True]], np.s_[MASK, ::-1], np.s_[[2, 0], 1:, [0, 4]]]
KEYS += [np.s_[None, 0, :2, [1, 2]], np.s_[1:, [[0], [3]], ...], np.s_[np.eye(3, 4) > 0, 3:0:-1]]
KEYS += [np.s_[..., [4, 0]], np.s_[1:, ..., np.arange(4) > 1, None, ::2], np.s_[..., MASK, :, :]]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_subscripts(shop, key):
    shop["x"] = expected = np.arange(60).reshape(3, 4, 5)
    assert_same(shop["x"][key].numpy(), expected[key])
    shop["x"][key] = expected[key] = -1
    assert_same(shop["x"].numpy(), expected)


def test_an_expression_as_an_index_beside_a_slice(shop):
    shop["x"] = x = np.arange(27).reshape(3, 3, 3)
    for index in (MASK, np.array([[2], [0]])):
        assert_same(shop["x"][1:, shop.literal(index), ::-1].numpy(), x[1:, index, ::-1])
    with pytest.raises(TypeError, match="mask of several dims"):
        shop["x"][shop.literal(np.eye(3) > 0), ::-1].numpy()
    assert_same(shop["x"][..., shop.literal(MASK), 1:].numpy(), x[..., MASK, 1:])
    with pytest.raises(IndexError, match="use ':'"):
        shop["x"][..., MASK, 0]
    for index in (shop.literal(1), [[0], [1]], np.eye(3) > 0):
        with pytest.raises(TypeError, match="use ':'"):
            shop["x"][..., index] = 0
    assert_same(shop["x"].numpy(), x)


def test_a_dtype_may_follow_the_sizes(remote):
    assert_same(remote.zeros([3], "int64").numpy(), np.zeros([3], "int64"))
    assert_same(remote.ones(2, np.float32).numpy(), np.ones(2, np.float32))
    assert_same(remote.ones((2, 1), bool).numpy(), np.ones((2, 1), bool))
    with pytest.raises(TypeError):
        remote.zeros([3], "int64", dtype="int8")


def test_a_numpy_dtype_may_be_given_by_name(remote):
    assert_same(remote.arange(5, step=2, dtype=np.int8).numpy(), np.int8([0, 2, 4]))


def test_a_long_chain_with_shared_parts(remote):
    x = remote.literal(1.0)
    for _ in range(5000):
        x = (x + x) / 2
    assert x.item() == 1


def swap(s):
    s["a"], s["b"] = s["b"], s["a"]


def swap_clones(s):
    s["a"], s["b"] = s["b"].clone(), s["a"].clone()


def sort_together(s):
    order = s["a"].argsort()
    s["a"], s["b"] = s["a"][order], s["b"][order]


def keep_the_order(s):
    s["a"], s["b"] = s["a"].sort()


def assign_twice(s):
    s["a"] = s["b"] = s["a"] + 10


def read_and_reset(s):
    before = s["a"].clone()
    s["a"].zero_()
    s["b"] = before


@pytest.mark.parametrize(
    ("idiom", "a", "b"),
    [
        (swap_clones, [3, 4], [2, 1]),
        (sort_together, [1, 2], [4, 3]),
        (keep_the_order, [1, 2], [1, 0]),
        (assign_twice, [12, 11], [12, 11]),
        (read_and_reset, [0, 0], [2, 1]),
    ],
)
def test_what_needs_an_old_value_is_refused_by_a_session_and_right_in_a_program(shop, idiom, a, b):
    shop["a"], shop["b"] = [2, 1], [3, 4]
    with pytest.raises(TypeError, match="a program"):
        idiom(shop)
    program = shop.program()
    idiom(program)
    assert [array.tolist() for array in program.run(program["a"], program["b"])] == [a, b]


def test_a_swap_of_bare_names_is_refused(shop):
    shop["a"], shop["b"] = 1, 2
    for holder, remedy in [(shop, "put"), (shop.program(), "clone")]:
        with pytest.raises(TypeError, match=remedy):
            swap(holder)
    assert shop.export() == {"a": 1, "b": 2}


def test_local_data_is_taken_as_it_is_at_the_call(shop):
    shop["hits"] = [0, 0, 0]
    program, buffer, index = shop.program(), np.zeros(2), [0]
    for number in range(3):
        buffer[:] = index[0] = number
        program[f"k{number}"] = buffer
        program["hits"].index_add_(0, index, buffer[:1].astype(int) + 1)
    *kept, hits = program.run(*(program[name] for name in ("k0", "k1", "k2", "hits")))
    assert_same(kept, np.repeat([[0.0], [1], [2]], 2, axis=1))
    assert hits.tolist() == [1, 2, 3]


def test_pytorchs_positional_calls_mean_the_same_or_are_refused(remote):
    assert remote.randn(3, 4).numpy().shape == (3, 4)
    x = remote.arange(6.0).reshape(2, 3)
    assert x.permute(1, 0).numpy().shape == (3, 2)
    assert x.topk(1, 1, True, False).values.tolist() == [[2], [5]]
    for call in (lambda: x.layer_norm([3]), lambda: remote.randn([3], 4)):
        with pytest.raises(TypeError):
            call()


def test_large_integers_in_a_list_stay_exact(shop):
    shop["x"] = [[2**63 + 1, 5]]
    assert_same(shop["x"].numpy(), np.array([[2**63 + 1, 5]], np.uint64))
    assert shop.put("x", [2**63, 0.5]).dtype == "float64"
    with pytest.raises(ValueError, match="64-bit"):
        shop["x"] = [2**63 + 1, -5]


def test_rename_append_and_delete(shop):
    shop["a"] = np.zeros((0, 2), np.float32)
    shop["a"].append_([[1, 2]]).rename("b")
    assert {name: a.tolist() for name, a in shop.export().items()} == {"b": [[1, 2]]}
    del shop["b"]
    assert shop.tensors() == []


def test_expressions_stay_where_they_belong(server, remote, shop):
    shop["x"] = 1
    other, program = tensord.Client(server.url).existing_session(shop.name), shop.program()
    assert (remote.literal(2) + shop["x"]).item() == 3
    assert (remote.existing_session(shop.name)["x"] + shop["x"]).item() == 2
    for misuse in (
        lambda: shop["x"] + other["x"],
        lambda: other.run(shop["x"]),
        lambda: remote.run(other["x"]),
        lambda: remote.run(program["x"]),
        lambda: program["x"] + shop.program()["x"],
        program["x"].numpy,
        lambda: shop["x"].add_(program["x"]),
        lambda: shop["x"] + "x",
        lambda: shop["x"].add([shop["x"]]).numpy(),
        lambda: bool(shop["x"] == 1),
        lambda: list(shop["x"]),
        lambda: np.asarray(shop["x"]),
        lambda: shop.put("y", shop["x"].sort()),
        lambda: shop["NaN"],
    ):
        with pytest.raises(TypeError):
            misuse()
