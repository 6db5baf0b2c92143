"""Recording, differentiating and running programs."""

import threading

import numpy as np
import pytest

import oploom as ol
from oploom.static import Executor, Program, append_backward, data


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_same_bits(actual, expected):
    actual, expected = (a.numpy() if isinstance(a, ol.Tensor) else a for a in (actual, expected))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    assert actual.tobytes() == expected.tobytes()


def test_six_cumsums_are_fetched_by_name_in_one_run():
    variants = {
        "flat": {},
        "down": {"axis": 0},
        "across": {"axis": -1},
        "wide": {"dtype": "float64"},
        "whole": {"dtype": np.int32},
        "back": {"axis": -2, "reverse": True, "exclusive": True},
    }
    with Program() as program:
        x = data("x", [None, 5])
        for name, attrs in variants.items():
            assert ol.cumsum(x, name=name, **attrs).name == name
    array = 10 * normal(7, 5)
    results = Executor().run(program, {"x": array}, list(variants))
    for result, attrs in zip(results, variants.values(), strict=True):
        assert_same_bits(result, ol.cumsum(array, **attrs))


def test_assign_pos_and_put_along_axis_take_fed_inputs():
    with Program() as program:
        ids = data("ids", [None], "int64")
        cum_count = data("cum_count", [3], "int64")
        positions = ol.assign_pos(ids, cum_count)
        padded = ol.assign_pos(ids, cum_count, data("length", [1], "int64"))
        computed = ol.assign_pos(ids, cum_count, cum_count[-1:] + 1)
        put = ol.put_along_axis(data("arr", [None]), positions, data("value", [1]), 0, "add")
    assert positions.shape == (None,)
    executor = Executor()
    for ids, counts, expected, arr in [
        ([2, 0, -1, 2], [1, 1, 3], [1, 0, 3], [5, 5, 0, 5]),
        ([1, -1, -1, 0], [1, 2, 2], [3, 0], [5, 0, 0, 5]),
    ]:
        feed = {"ids": np.array(ids), "cum_count": np.array(counts), "length": 4}
        feed |= {"arr": np.zeros(4, np.float32), "value": 5}
        results = executor.run(program, feed, [positions, padded, computed, put])
        padding = [-1] * (4 - len(expected))
        assert [r.tolist() for r in results] == [expected, expected + padding, [*expected, -1], arr]


def test_fed_attrs_change_the_shapes_downstream():
    with Program() as program:
        best = ol.top_k(data("x", [3, 4]), data("k", [], "int32"), name="best")
        y = ol.cumsum(ol.relu(best.values)[::-1], data("axis", [1], "int64"))
    assert y.shape == (3, None)
    array, executor = normal(3, 4), Executor()
    for k, axis in [(1, 0), (1, 0), (4, -1), (0, 1), (2, 0), (2, 1)]:
        feed = {"x": array, "k": k, "axis": axis}
        result, indices = executor.run(program, feed, [y, "best.indices"])
        expected = ol.top_k(array, k)
        assert_same_bits(indices, expected.indices)
        assert_same_bits(result, ol.cumsum(ol.relu(expected.values)[::-1], axis))


def test_one_plan_serves_feeds_of_any_shape_and_strides():
    def model(x):
        flat = ol.reshape(x, [-1])
        return ol.add(flat[1::2], ol.reshape(ol.transpose(ol.relu(x)), [-1])[::2])

    with Program() as program:
        y = model(data("x", [None, None]))
    executor = Executor()
    big = normal(6, 8)
    same_shape = [big, big + 1, big[::-1], big, np.asfortranarray(big)]
    for array in [*same_shape, big.T, big[:2, ::2], big[:0], big]:
        assert_same_bits(executor.run(program, {"x": array}, y)[0], model(array))


def test_a_view_keeps_its_buffer_from_being_reused():
    def model(x):
        view = ol.transpose(ol.reshape(x * 2, [2, 2]))
        for _ in range(5):
            x = x + 1
        return view + ol.reshape(x, [2, 2])

    with Program() as program:
        y = model(data("x", [4]))
    array = normal(4)
    assert_same_bits(Executor().run(program, {"x": array}, y)[0], model(ol.tensor(array)))


def test_results_share_memory_with_nothing():
    constant = ol.tensor([1.0, 2.0])
    with Program() as program:
        x = data("x", [2])
        y = x + constant
        fetch = [x, constant, y, y, ol.reshape(y, [1, 2]), (x * 2)[:1], ol.sort(x).values[:1]]
    executor, array = Executor(), np.array([4, 3], np.float32)
    first = executor.run(program, {"x": array}, fetch)
    for result in executor.run(program, {"x": array + 10}, fetch):
        result[...] = -1
    assert [r.tolist() for r in first] == [[4, 3], [1, 2], [5, 5], [5, 5], [[5, 5]], [8], [3]]
    arrays = [array, constant.numpy(), *first]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


def test_steps_that_no_fetch_needs_do_not_run():
    with Program() as program:
        x = data("x", [2])
        ol.take_along_axis(x, data("indices", [1], "int64"), 0)
        y = x + 1
    feed = {"x": np.zeros(2, np.float32)}
    assert Executor().run(program, feed, y)[0].tolist() == [1, 1]
    assert Executor().run(program, feed | {"indices": 99}, y)[0].tolist() == [1, 1]


def test_a_program_can_grow_between_runs_and_run_while_recording():
    executor = Executor()
    with Program() as program:
        y = data("x", []) + 1
        assert executor.run(program, {"x": 1}, y) == [2]
        assert executor.run(program, {"x": 1}, [y * 3, y]) == [6, 2]


def test_recording_belongs_to_one_thread_and_nests():
    results = []
    with Program() as outer:
        with Program() as inner:
            one = ol.full([1], 1)
        two = ol.full([1], 2)
        thread = threading.Thread(target=lambda: results.append(ol.full([1], 3).item()))
        thread.start()
        thread.join()
    assert results == [3]
    assert Executor().run(inner, fetch=one) == [1]
    assert Executor().run(outer, fetch=two) == [2]


def test_the_listing_shows_every_variable():
    weight = ol.tensor([1.0, 2.0], requires_grad=True)
    with Program() as program:
        program.set_name(weight, "w")
        y = ol.cumsum(
            data("x", [None, 2]) * weight, ol.full([1], 1, "int64"), reverse=True, name="y"
        )
        append_backward(y)
    assert str(program).splitlines() == [
        "input x: float32[?, 2]",
        "held w: float32[2]",
        "mul#2: float32[?, 2] = mul(x, w)",
        "full#3: int64[1] = full(shape=[1], value=1, dtype=int64)",
        "y: float32[?, 2] = cumsum(mul#2, axis=full#3, reverse=True)",
        "full_like#5: float32[?, 2] = full_like(y, 1)",
        "grad#6: float32[?, 2] = gradient of cumsum for mul#2 given full_like#5 of y",
        "grad#7: float32[2] = gradient of mul for w given grad#6 of mul#2",
    ]


@pytest.mark.parametrize("optimizer", [ol.optim.SGD, ol.optim.Adagrad])
@pytest.mark.parametrize("sparse", [False, True])
def test_training_gives_the_eager_bits(optimizer, sparse):
    def layers():
        ol.seed(3)
        return ol.nn.Embedding(20, 6, sparse=sparse, padding_idx=0), ol.nn.Linear(6, 6)

    def loss_of(table, linear, ids):
        hidden = ol.relu(linear(table(ids))) + table(ids[::-1])
        return ol.mean(ol.top_k(ol.softmax(linear(hidden)), 2).values)

    with Program() as program:
        recorded = layers()
        loss = loss_of(*recorded, data("ids", [None], "int64"))
        optimizer(lr=0.5).minimize(loss)
    eager = layers()
    parameters = [p for layer in eager for p in layer.parameters()]
    stepper, executor = optimizer(parameters, lr=0.5), Executor()
    for count in [5, 5, 12, 1]:
        ids = np.random.default_rng(count).integers(20, size=count)
        expected = loss_of(*eager, ol.tensor(ids))
        expected.backward()
        stepper.step()
        stepper.clear_grad()
        assert_same_bits(executor.run(program, {"ids": ids}, loss)[0], expected)
    for trained, wanted in zip(program.parameters(), parameters, strict=True):
        assert_same_bits(trained, wanted)


def test_a_strided_parameter_takes_a_step_in_every_run():
    weight = ol.zeros([2, 3]).T.detach()
    weight.requires_grad = True
    with Program() as program:
        loss = weight.sum()
        ol.optim.SGD(lr=1).minimize(loss)
    executor = Executor()
    assert [executor.run(program, {}, [loss])[0] for _ in range(3)] == [0, -6, -12]


def test_training_reaches_through_a_view_made_outside_but_not_through_a_copy():
    weight = ol.tensor([[1.0, 2.0]], requires_grad=True)
    view, doubled = weight.T, weight * 2
    optimizer = ol.optim.SGD([weight], lr=1)
    with Program() as program:
        loss = view.sum()
        optimizer.minimize(loss)
        with pytest.raises(RuntimeError, match="outside the program"):
            optimizer.minimize(doubled.sum())
    executor = Executor()
    assert [executor.run(program, {}, [loss])[0] for _ in range(3)] == [3, 1, -1]


def test_an_index_along_unknown_extents_is_checked_by_the_run():
    with Program() as program:
        x = data("x", [None, None, None])
        y = x[..., 2]
    assert y.shape == (None, None)
    for shape in [(2, 3, 4), (0, 3, 4)]:
        array = normal(*shape)
        assert_same_bits(Executor().run(program, {"x": array}, [y])[0], array[..., 2])
    with pytest.raises(IndexError, match="index = 2"):
        Executor().run(program, {"x": normal(2, 3, 2)}, [y])


def test_a_sparse_gradient_is_fetched_as_selected_rows():
    table = ol.nn.Embedding(1000, 2, sparse=True)
    with Program() as program:
        [(_, gradient)] = append_backward(ol.sum(table(data("ids", [None], "int32"))))
    [rows] = Executor().run(program, {"ids": np.array([9, 4, 9], np.int32)}, gradient)
    assert rows.height == 1000
    assert rows.rows.numpy().tolist() == [4, 9]
    assert rows.value.numpy().tolist() == [[1, 1], [2, 2]]


def test_a_run_without_update_needs_no_labels_and_changes_nothing():
    weight, frozen = ol.tensor([2.0], requires_grad=True), ol.tensor([1.0], requires_grad=True)
    with Program() as program:
        y = data("x", [1]) * weight * frozen
        ol.optim.SGD([weight], lr=0.5).minimize(y * data("label", [1]))
    executor = Executor()
    assert executor.run(program, {"x": 3}, y, update=False) == [6]
    assert weight.item() == 2
    executor.run(program, {"x": 3, "label": 1})
    assert (weight.item(), frozen.item()) == (0.5, 1)


def test_an_input_has_a_gradient_if_it_asks():
    with Program() as program:
        x = data("x", [None])
        x.requires_grad = True
        [gradient] = ol.grad(ol.sum(x * x), [x])
    assert Executor().run(program, {"x": np.array([1, 3], np.float32)}, gradient)[0].tolist() == [
        2,
        6,
    ]


def test_an_op_that_works_in_place_leaves_the_feed_alone():
    with Program() as program:
        x = data("x", [2])
        before = x * 1
        ol.sgd_(x, ol.full([2], 1), 0.5)
        after = x * 1
    array = np.ones(2, np.float32)
    results = Executor().run(program, {"x": array}, [before, after])
    assert [r.tolist() for r in [*results, array]] == [[1, 1], [0.5, 0.5], [1, 1]]


def test_a_gradient_is_never_lost_or_wrong_silently():
    weight = ol.tensor([2.0], requires_grad=True)
    outside = weight * 2
    with Program():
        x = data("x", [1])
        with pytest.raises(ValueError, match="depends on no parameter"):
            append_backward(x * 2)
        with pytest.raises(RuntimeError, match="outside the program"):
            append_backward(x * outside)
        [(_, through)] = append_backward(x * outside, [weight])
        assert Executor().run(Program.of(x), {"x": 3}, through) == [6]
        [slope] = ol.grad(weight * weight, [weight])
        with pytest.raises(RuntimeError, match="cannot differentiate a gradient"):
            append_backward(slope + weight)
        loss = weight * weight
        ol.optim.SGD(lr=0.1).minimize(loss)
        with pytest.raises(RuntimeError, match="since changed in place"):
            append_backward(loss)


def test_mistakes_are_raised_where_they_are_recorded():
    with Program():
        foreign = data("foreign", [2])
    with Program():
        x = data("x", [None, 4])
        with pytest.raises(TypeError, match="float32 for ids"):
            ol.lookup_table(x, data("ids", [None, 1]))
        with pytest.raises(ValueError, match="k = 5"):
            ol.top_k(x, 5)
        with pytest.raises(ValueError, match="cannot be inferred"):
            ol.top_k(data("scalar", []), data("k", [1], "int64"))
        with pytest.raises(TypeError):
            ol.add(x, np.ones(4, np.float32))
        with pytest.raises(ValueError, match="already has a variable named 'x'"):
            ol.relu(x, name="x")
        with pytest.raises(ValueError, match="another program"):
            ol.relu(foreign)
        with pytest.raises(ValueError, match="negative extent"):
            data("y", [-2])
        with pytest.raises(ValueError, match="printable"):
            data("two\nlines", [1])
    with pytest.raises(RuntimeError, match="no program is being recorded"):
        data("x", [1])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"x": np.ones((2, 4))},
            TypeError,
            r"'x' is declared as float32\[\?, 4\].*float64\[2, 4\]",
        ),
        ({"x": normal(2, 3)}, ValueError, r"'x' is declared as .* float32\[2, 3\]"),
        ({"x": normal(4)}, ValueError, "'x' is declared"),
        ({"x": 1.0}, ValueError, "'x' is declared"),
        ({"x": [[1.0] * 4]}, TypeError, "x must be"),
        ({"k": 1.5}, TypeError, "'k' is declared"),
        ({"k": 2**40}, ValueError, "out of range"),
        ({"k": None}, ValueError, "'k' .* was not fed"),
        ({"best": 1}, ValueError, "'best' is not an input .* 'x', 'k'"),
        ({"k": 5}, ValueError, r"best.values.* = top_k\(x, k=k.*k = 5"),
    ],
)
def test_a_bad_feed_names_the_variable_and_the_next_run_works(change, error, message):
    with Program() as program:
        best = ol.top_k(data("x", [None, 4]), data("k", [1], "int32"), name="best")
    executor, feed = Executor(), {"x": normal(2, 4), "k": 2}
    [expected] = executor.run(program, feed, best.values)
    with pytest.raises(error, match=message):
        executor.run(
            program, {k: v for k, v in (feed | change).items() if v is not None}, best.values
        )
    assert_same_bits(executor.run(program, feed, best.values)[0], expected)


def test_a_bad_fetch_is_refused():
    with pytest.raises(ValueError, match="no variable named 'y'"):
        Executor().run(Program(), fetch=["y"])
    with pytest.raises(ValueError, match="not a variable of the program"):
        Executor().run(Program(), fetch=[ol.tensor([1.0])])


def test_an_operator_runs_on_a_scope():
    scope = ol.Scope()
    scope["W"] = ol.SelectedRows(ol.tensor([4, 1]), ol.tensor([[1.0, 2.0], [3.0, 4.0]]), 6)
    scope["Ids"] = np.array([[1], [4], [5]])
    ol.Operator("lookup_table", weight="W", ids="Ids", padding_idx=5, out="Out").run(scope)
    assert scope["Out"].numpy().tolist() == [[3, 4], [1, 2], [0, 0]]
    assert isinstance(scope["W"], ol.SelectedRows)

    scope["K"] = np.array([1])
    ol.Operator("top_k", x="Out", k="K", out=("Best", "Where")).run(scope)
    ol.Operator(
        "put_along_axis", arr="Out", indices="Where", values=2, axis=1, reduce="mul", out="Out"
    ).run(scope)
    assert scope["Out"].numpy().tolist() == [[3, 8], [1, 4], [0, 0]]
    del scope["K"]
    assert list(scope) == ["Best", "Ids", "Out", "W", "Where"]


def test_an_operator_names_what_is_wrong():
    scope = ol.Scope()
    with pytest.raises(KeyError):
        scope["W"]
    with pytest.raises(ValueError, match="no_such_op"):
        ol.Operator("no_such_op")
    with pytest.raises(TypeError, match="no argument 'idz'; it takes weight, ids"):
        ol.Operator("lookup_table", weight="W", idz="Ids")
    with pytest.raises(TypeError, match="'ids' is missing"):
        ol.Operator("lookup_table", weight="W")
    lookup = ol.Operator("lookup_table", weight="W", ids="Ids", out="Out")
    with pytest.raises(ValueError, match="no tensor named 'W'"):
        lookup.run(scope)
    scope["W"], scope["Ids"] = normal(3, 2), np.array([[3]])
    with pytest.raises(IndexError, match="ids=Ids"):
        lookup.run(scope)
    assert "Out" not in scope


@pytest.mark.skipif(ol.cuda_device_count() == 0, reason="needs a GPU")
def test_replay_on_a_gpu_follows_feeds_attrs_and_updates():
    def build():
        ol.seed(0)
        with Program() as program:
            x = ol.nn.Linear(8, 8)(data("x", [None, 8]))
            y = ol.cumsum(ol.top_k(x, data("k", [1], "int64")).values, ol.full([1], 1, "int64"))
            ol.optim.SGD(lr=0.1).minimize(ol.mean(y))
        return program, y

    runs = [(Executor(device), *build()) for device in ("cpu", "cuda")]
    for seed, (rows, k) in enumerate([(4, 2)] * 4 + [(4, 3)] * 4 + [(6, 3)] * 4):
        feed = {"x": normal(rows, 8, seed=seed), "k": k}
        on_cpu, on_gpu = (executor.run(program, feed, y)[0] for executor, program, y in runs)
        np.testing.assert_allclose(on_gpu, on_cpu, atol=1e-4)
