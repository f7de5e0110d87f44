"""Code that reads as NumPy gives its answer through the Python client, or is refused."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.numpy

import tensord
from tests.clients.test_python_expressions import assert_same


def contents(session):
    return {name: array.tolist() for name, array in session.export().items()}


def test_one_shuffle_keeps_labels_with_their_rows(shop):
    shop["X"], shop["y"] = np.arange(50), np.arange(50)
    p = shop.randperm(50)
    shop.put("X", shop["X"][p])
    shop.put("y", shop["y"][p])
    assert shop["X"].tolist() == shop["y"].tolist() == p.tolist() != list(range(50))


@pytest.mark.parametrize(
    ("op", "arguments"), [("rand", [9]), ("randn", [9]), ("randint", [99, [9]]), ("randperm", [99])]
)
def test_a_random_tensor_is_drawn_once(shop, op, arguments):
    first, second = (getattr(shop, op)(*arguments) for _ in range(2))
    assert first.tolist() == first.tolist() != second.tolist()
    shop.put("x", first)
    assert shop["x"].tolist() == first.tolist()


def test_a_random_write_can_be_repeated_under_its_key(shop):
    def write(key):
        program = shop.program(idempotency_key=f"{shop.name} {key}")
        program["x"], program["y"] = program.randn(4), program.randn(4)
        return [array.tolist() for array in program.run(program["x"], program["y"])]

    x, y = write("a")
    assert write("a") == [x, y] != write("b")
    assert x != y


def run_program(s, **_):
    program = s.program()
    program["v"] += 1
    program.run()


def import_file(s, folder, **_):
    safetensors.numpy.save_file({"v": np.ones(2)}, folder / "file")
    s.import_file(folder / "file")


WRITES = {
    "put": lambda s, **_: s.put("v", s["v"] * 2),
    "assignment": lambda s, **_: s.__setitem__("v", [5.0]),
    "slice assignment": lambda s, **_: s["v"].__setitem__(0, 9),
    "in-place op": lambda s, **_: s["v"].sub_(1),
    "view": lambda s, **_: s["v"][None].T.zero_(),
    "append": lambda s, **_: s["v"].append_([1]),
    "delete": lambda s, **_: s["v"].delete(),
    "rename from": lambda s, **_: s["v"].rename("w"),
    "rename to": lambda s, **_: s["other"].rename("v"),
    "program": run_program,
    "import": import_file,
    "put_file": lambda s, **_: s.put_file("v", b"[1]"),
    "second session": lambda s, client, **_: client.session(s.name)["v"].neg_(),
    "second client": lambda s, url, **_: tensord.Client(url).session(s.name)["v"].neg_(),
    "new session": lambda s, client, **_: (client.delete_session(s.name), client.session(s.name)),
}


@pytest.mark.parametrize("write", WRITES)
def test_a_formula_is_refused_once_what_it_reads_is_written(server, remote, shop, tmp_path, write):
    shop["v"], shop["other"], shop["bystander"] = [1.0, 3.0], [7.0], [4.0]
    mean, unrelated = shop["v"].mean(), shop["bystander"] * 2
    program = shop.program()
    program["z"] = shop["v"].mean()
    WRITES[write](shop, client=remote, url=server.url, folder=tmp_path)
    before = contents(shop)
    for use in (mean.item, (mean + 1).item, lambda: shop.put("z", mean), program.run):
        with pytest.raises(tensord.StaleExpressionError, match=r"'v'.*numpy\(\) or put\(\)"):
            use()
    assert contents(shop) == before
    assert write == "new session" or unrelated.item() == 8


def test_convergence_and_a_shared_gradient_are_refused_by_a_session_and_right_in_a_program(shop):
    def halve(s):
        w = s["w"]
        prev = w * 1
        w *= 0.5
        return (w - prev).abs().max()

    def descend(s):
        gradient = s["w"][[0]] * s["u"][[0]]
        s["w"].index_add_(0, [0], gradient)
        s["u"].index_add_(0, [0], gradient)
        return s["u"][0]

    for code, expected in [(halve, 2), (descend, 9)]:
        shop["w"], shop["u"] = [2.0, 4.0], [3.0]
        program = shop.program()
        assert program.run(code(program)) == expected
        with pytest.raises(tensord.StaleExpressionError):
            code(shop).item()


def test_a_refused_write_outdates_nothing_and_a_doubtful_one_can_be_repeated(proxy, shop):
    shop["v"] = [1, 2]
    doubled = shop["v"] * 2
    with pytest.raises(tensord.InvalidRequestError):
        shop["v"].add_([1, 2, 3])
    assert doubled.tolist() == [2, 4]

    lossy = tensord.Client(f"{proxy.url}/lose", retries=0).existing_session(shop.name)
    doubled = lossy["v"] * 2
    with pytest.raises(tensord.OutcomeUnknownError) as seen:
        lossy.put("v", doubled)
    with pytest.raises(tensord.StaleExpressionError):
        doubled.numpy()
    lossy.put("v", doubled, idempotency_key=seen.value.idempotency_key)
    assert shop["v"].tolist() == [2, 4]


def test_another_threads_write_is_like_another_clients(shop):
    shop["v"] = [1, 2]
    total = shop["v"].sum()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(shop["v"].add_, 1).result()
    assert total.item() == 5


def test_an_expression_may_pass_between_threads(shop):
    shop["v"] = [1.0, 3.0]
    v = shop["v"]
    with ThreadPoolExecutor(1) as pool:
        mean, tail = v.mean(), v[1:]
        v -= mean
        assert pool.submit(tail.tolist).result() == [1]
        with pytest.raises(tensord.StaleExpressionError):
            pool.submit(mean.item).result()

        largest = v.max()
        pool.submit(v.sub_, largest).result()
        with pytest.raises(tensord.StaleExpressionError):
            largest.item()


IDIOMS = [
    'r = s["B"][0]; r += 1; out = r',
    'r = s["B"][1:].T[::-1]; r[0] = 7; s["B"] *= 2; out = r',
    'r = s["B"].reshape(3, 2)[1]; r -= s["v"][:2]; out = s["B"]',
    's["B"][0][1] = 9; s["B"][1] += 1; s["v"][2] += 1; out = s["v"]',
    's["B"][1:, [True, False, True]] += 1; out = s["B"]',
    'y = s["B"] * 2; alias, row = y, y[1]; y += 1; row *= 3; out = alias',
    'y = (s["B"].T * 2).reshape(-1); y += 1; y[y > 4] = 0; out = y',
    'y = s["f"] * 2; y += s["v"]; out = y',
    'n = (s["v"] > 1).sum(0); n /= 4; out = n',
    'n = 0; n += (s["v"] > 1).sum(); old = n; n += s["v"].mean(); out = n * 10 + old',
    's["v"][0], s["v"][2] = s["v"][2], s["v"][0]; out = s["v"]',
    's["v"][:], s["B"][0] = s["B"][0] * 1, s["v"] * 1; out = s["B"]',
    's["v"], s["B"] = np.ones(3), s["v"] * 2; out = s["B"]',
    'r = s["B"][s["v"].argmin() + 1]; r += 1; s["B"] *= 2; out = r',
    's["B"][:, s["B"].sum(0).argmax()] += 1; s["v"][s["v"].argmax()] += 1; out = s["B"]',
    's["v"][s["B"].argmax(0)] += 1; s["B"][1:, s["v"].argsort()[0]] += 1; out = s["v"]',
    'r = s["B"][(s["v"] > 1).sum() % 2]; r += 1; s["B"] *= 2; out = r',
    'r = s["B"][None][s["v"].argmin(), s["v"].argmax() - 1]; r += 1; out = r',
    'r = s["B"][s["B"].argmax(0)]; r += 1; out = r',
    's["B"][s["k"]] += 1; s["B"][s["k"] % 2, 1:] *= 2; s["v"][s["k"]] -= 1; out = s["B"]',
    'y = s["B"] * 1; y[s["k"]] += 1; out = y',
    's["B"][..., [2, 0]] += s["v"][:2]; s["B"][..., s["v"] > 0] = [7, 8]; out = s["B"][..., [1]]',
    'v = s["v"]; i = v.argmax(); v[0], v[i] = v[i], v[0]; out = v',
    'v = s["v"]; i, j = v.argmax(), v.argmin(); v[i], v[j] = v[j], v[i]; out = v',
    'B = s["B"]; i = B[:, 0].argmax(); B[0, 1:], B[i, 1:] = B[i, 1:] * 1, B[0, 1:] * 1; out = B',
    'v, k = s["v"], s["k"]; v[k], v[0] = v[0], v[k]; out = v',
    'y = s["v"] * 1; z = copy.copy(y); y += 1; out = z',
]


@pytest.mark.parametrize("in_program", [False, True], ids=["session", "program"])
@pytest.mark.parametrize("code", IDIOMS)
def test_idioms_give_numpys_result(shop, code, in_program):
    arrays = {"B": np.arange(6.0).reshape(2, 3), "v": np.arange(3.0), "f": np.ones(3, np.float32)}
    arrays["k"] = np.array(1)
    for name, array in arrays.items():
        shop[name] = array
    holder = shop.program() if in_program else shop
    expected, actual = ({"s": s, "np": np, "copy": copy} for s in (arrays, holder))
    exec(code, expected)
    exec(code, actual)
    assert_same(holder.run(actual["out"])[0], expected["out"])
    assert contents(shop) == {name: array.tolist() for name, array in arrays.items()}


def test_a_narrowed_tensor_is_a_view(shop):
    shop["B"] = np.zeros((2, 3))
    shop["B"].narrow(-1, 1, 2).diagonal().add_(1)
    assert shop["B"].tolist() == [[0, 1, 0], [0, 0, 1]]


def test_an_assignment_to_two_names_keeps_the_old_tensor(shop):
    shop["a"], shop["c"] = [1], [3]
    shop["a"], shop["b"], shop["d"] = np.array([2]), shop["a"], shop["c"]
    assert contents(shop) == {"a": [2], "b": [1], "c": [3], "d": [3]}


def test_a_replaced_handle_is_not_silently_assigned_back(shop):
    shop["a"] = [1]
    backup = shop["a"]
    shop.put("a", [2])
    with pytest.raises(TypeError, match="put"):
        shop["a"] = backup


def test_an_element_is_a_copy_as_in_numpy(proxy, shop):
    shop["v"] = [1, 2]
    for session in (shop, tensord.Client(f"{proxy.url}/pass").existing_session(shop.name)):
        total = session["v"][0]  # The second has yet to learn that `v` is a vector.
        total += session["v"][1]
        assert (total.item(), shop["v"].tolist()) == (3, [1, 2])

    first = shop["v"][0]
    shop["v"] += 1
    with pytest.raises(TypeError, match=r"item\(\) before the write"):
        first.item()
    alias = total = shop["v"].sum(0)
    total += 1
    with pytest.raises(TypeError, match="single element"):
        alias.item()

    program = shop.program()
    first = program["v"][0]
    program["v"][0] = 0
    assert program.run(first) == 2


def test_a_transpose_can_be_augmented_but_not_assigned(shop):
    shop["B"] = [[1, 2], [3, 4]]
    shop["B"].T += [0, 10]
    with pytest.raises(AttributeError, match="cannot be assigned"):
        shop["B"].T = shop["B"][::-1]
    assert shop["B"].tolist() == [[1, 2], [13, 14]]


def test_a_computed_index_of_several_elements_gives_a_copy(shop):
    shop["B"], shop["ids"] = [[1], [2]], [[1, 0]]
    rows = shop["B"][shop["ids"][0]]
    with pytest.raises(TypeError, match="several elements"):
        rows.add_(1)
    rows += 1
    assert (rows.tolist(), shop["B"].tolist()) == ([[3], [2]], [[1], [2]])

    program = shop.program()
    rows = program["B"][program["ids"][0]]
    program["B"].zero_()
    assert program.run(rows)[0].tolist() == [[2], [1]]


@pytest.mark.parametrize("write", ["r += 1", "r.add_(1)", "r[:] = [4, 5]"])
def test_a_stored_scalar_index_gives_a_view(shop, write):
    shop["B"], shop["k"] = [[1, 2], [3, 4]], 1
    names = {"r": shop["B"][shop["k"]]}
    exec(write, names)
    assert shop["B"].tolist() == [[1, 2], [4, 5]]
    assert names["r"].tolist() == [4, 5]


@pytest.mark.parametrize(
    "code",
    [
        "r = B[k]; r += 1; out = B",
        "r = B[k]; B += 1; out = r",
        "r = B[k]; r += 1; out = B * 1; r += 1; B[k] = r",
        "r = B[k].reshape(2, 1); r += 1; out = B",
        "r = B[k]; r += 1; out = B * 1; B[k] = r",
        "r = B[k][1:]; r += 1; out = B",
        "r = B[None][k * 0][k]; r += 1; out = B",
        "y = B * 1; r = y[k]; r += 1; out = y",
        "y = B * 1; r = y[k]; y += 1; out = r",
    ],
)
def test_a_program_refuses_a_view_that_it_took_for_a_copy(shop, code):
    shop["B"], shop["k"] = [[1, 2], [3, 4]], 1
    program = shop.program()
    names = {"B": program["B"], "k": program["k"]}
    exec(code, names)
    with pytest.raises(TypeError, match="proved to be a scalar"):
        program.run(names["out"])
    assert shop["B"].tolist() == [[1, 2], [3, 4]]


def test_changing_rows_that_were_copied_writes_nothing(shop):
    shop["B"], shop["ids"] = [[1], [2]], [1, 0]
    before = shop.describe("B")
    for holder in (shop, shop.program()):
        rows = holder["B"][holder["ids"]]
        rows.add_(1)
        (found,) = holder.run(rows)
        assert found.tolist() == [[3], [2]]
    assert shop.describe("B") == before


def test_numpys_fill_is_not_silently_lost(remote):
    with pytest.raises(TypeError, match=r"fill_\(\)"):
        remote.zeros(2).fill(1)


def test_what_may_or_may_not_be_a_view_is_not_written(shop):
    shop["B"] = [[1, 2], [3, 4]]
    for view in (shop["B"].flatten(), shop["B"].T.reshape(4), shop["B"].expand(3, 2, 2)):
        with pytest.raises(TypeError, match="rite to"):
            view.add_(1)
    row = shop["B"][0]
    with pytest.raises(TypeError, match="@="):
        row @= np.eye(2, dtype=int)
    shop["B"] @= [[2, 0], [0, 2]]
    with pytest.raises(tensord.StaleExpressionError):
        row += 1
    assert shop["B"].tolist() == [[2, 4], [6, 8]]


def test_one_result_compares_as_its_array(remote):
    zero, two = remote.literal(0), remote.literal(2)
    assert remote.run(zero) == 0
    assert not remote.run(zero)
    assert (remote.run(two) != 2, remote.run(two) > 1, remote.run(two) * 2) == (False, True, 4)
    assert float(remote.run(two)) == 2
    assert remote.run(zero, two) == (0, 2)
    (only,) = remote.run(two)
    assert only == 2
    for misuse in (
        lambda: remote.run(zero, two) == 0,
        lambda: bool(remote.run(zero, two)),
        lambda: remote.arange(3).max(0) == 2,
        lambda: remote.arange(3).max(0).numpy() == 2,
        *(lambda f=f: f(two) for f in (bool, float, int, len, list, np.asarray, "{:.1f}".format)),
    ):
        with pytest.raises(TypeError):
            misuse()


@pytest.mark.parametrize("in_program", [False, True], ids=["session", "program"])
def test_a_training_loop_sends_a_bounded_number_of_steps(shop, rng, in_program):
    shop["X"], shop["y"] = x, y = rng.random((20, 3)), rng.random(20)
    sizes = []
    w, expected = shop.zeros(3), np.zeros(3)
    for _ in range(60):
        w = w - 0.01 * (shop["X"].T @ (shop["X"] @ w - shop["y"]))
        expected = expected - 0.01 * (x.T @ (x @ expected - y))
        loss = (shop["X"] @ w - shop["y"]).square().sum()
        holder = shop.program() if in_program else shop
        (found,) = holder.run(loss, on_upload=lambda _, total: sizes.append(total))
        assert found == pytest.approx(((x @ expected - y) ** 2).sum())
    assert max(sizes[30:]) < 1.2 * max(sizes[:10])


def test_a_loop_that_carries_too_much_is_told_to_store_it(shop):
    w = shop.zeros(1).expand(5_000_000)
    with pytest.raises(TypeError, match=r"put\(name, value\)"):
        for _ in range(32):
            w = w.flip(0)
            w[0].item()
