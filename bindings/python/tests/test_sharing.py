"""What a write through NumPy reaches: the array and its views, and nothing else."""

import copy

import mlx.core as mx
import numpy as np
import pytest

COPIES = {
    "array": mx.array,
    "array with its dtype": lambda x: mx.array(x, x.dtype),
    "asarray": lambda x: mx.asarray(x, copy=True),
    "from_dlpack": lambda x: mx.from_dlpack(x, copy=True),
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
}
SAME_VALUES = {
    **COPIES,
    "astype": lambda x: x.astype(x.dtype),
    "arithmetic": lambda x: x * 1,
    "list of one": lambda x: mx.array([x])[0],
    "roll": lambda x: mx.roll(x, 0),
    "compiled": mx.compile(lambda x: x),
}
SOURCES = {"stored": lambda: mx.array([1.0, 2.0]), "lazy": lambda: mx.arange(2.0) + 1}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("how", SAME_VALUES)
@pytest.mark.parametrize("written", [0, 1])
def test_an_array_and_one_made_from_it_are_independent(source, how, written):
    x = SOURCES[source]()
    pair = [x, SAME_VALUES[how](x)]
    np.asarray(pair[written])[:] = 0
    assert (pair[written].tolist(), pair[1 - written].tolist()) == ([0, 0], [1, 2])


@pytest.mark.parametrize("how", COPIES)
def test_a_copy_is_safe_from_views_and_from_earlier_loans(how):
    x = mx.array([1.0, 2.0])
    before = COPIES[how](x)
    memory = np.asarray(x[:1])
    during = COPIES[how](x)
    memory[:] = 0
    assert (x.tolist(), before.tolist(), during.tolist()) == ([0, 2], [1, 2], [1, 2])


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_write_to_a_small_slice_reaches_its_array(is_stored):
    x = mx.arange(100_000).reshape(100, -1) * 2
    if is_stored:
        mx.eval(x)
    np.asarray(x[3:4])[:] = -1
    assert (x < 0).sum(1).tolist() == [1000 * (row == 3) for row in range(100)]


def test_a_write_to_an_array_reaches_its_views():
    x = mx.array([[1, 2], [3, 4]])
    lazy, stored = x.T, x.reshape(-1)
    mx.eval(stored)
    np.asarray(x)[0, 1] = 9
    assert (lazy.tolist(), stored.tolist()) == ([[1, 3], [9, 4]], [1, 9, 3, 4])


PARTS = {
    "whole": lambda x: x,
    "transposed": lambda x: x.T,
    "slice": lambda x: x[1:],
    "view of a view": lambda x: x.T[1:],
}


@pytest.mark.parametrize("source", ["stored", "lazy"])
@pytest.mark.parametrize("read", PARTS)
@pytest.mark.parametrize("written", PARTS)
@pytest.mark.parametrize(
    "begun", [lambda y: None, mx.async_eval, lambda y: mx.eval(y + 1)], ids=["no", "queued", "used"]
)
def test_a_write_reaches_views_and_no_op_from_before_the_export(source, read, written, begun):
    want = np.ones((40, 30), np.float32)
    x = mx.array(want) if source == "stored" else mx.ones((40, 30)) * 1
    view, y = x.reshape(-1), 2 * PARTS[read](x)
    begun(y)
    np.asarray(PARTS[written](x))[:] = PARTS[written](want)[:] = 0
    assert (np.array(y) == 2).all()
    assert (x.tolist(), view.tolist()) == (want.tolist(), want.ravel().tolist())


def test_an_exported_row_does_not_keep_its_array():
    before, x = mx.get_active_memory(), mx.zeros((1000, 100)) + 1
    mx.eval(x)
    row = np.asarray(x[-1])
    del x
    assert mx.get_active_memory() - before == row.nbytes


def test_a_loss_that_is_read_under_grad_does_not_keep_its_graph():
    def loss(w, log):
        log.append(mx.cumsum(w * mx.arange(100_000.0)).sum())
        log[-1].item()
        return log[-1]

    before, log = mx.get_active_memory(), []
    mx.grad(loss)(mx.array(1.0), log)
    assert mx.get_active_memory() - before == log[0].nbytes


def test_a_borrowed_row_does_not_keep_an_array_that_nothing_else_can_see():
    before = mx.get_active_memory()
    row = np.asarray((mx.zeros((1000, 100)) + 1)[0])
    assert mx.get_active_memory() - before == row.nbytes


@pytest.mark.parametrize("lent_first", [False, True])
def test_a_compiled_function_keeps_what_it_captured(lent_first):
    w = mx.array([1.0, 2.0])
    memory = np.asarray(w) if lent_first else None
    f = mx.compile(lambda x: x * w)
    mx.eval(f(mx.ones(2)))
    (memory if lent_first else np.asarray(w))[:] = 0
    assert (f(mx.ones(2)).tolist(), w.tolist()) == ([1, 2], [0, 0])


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize("part", [lambda x: x, lambda x: x[1:]])
def test_a_write_to_a_constant_result_leaves_the_function_alone(tmp_path, imported, part):
    f = mx.compile(lambda x: (x + 1, mx.arange(3.0)))
    if imported:
        mx.export_function(str(tmp_path / "f.mlxfn"), f, mx.ones(2))
        f = mx.import_function(str(tmp_path / "f.mlxfn"))
    np.asarray(part(f(mx.ones(2))[1]))[:] = 50
    assert f(mx.ones(2))[1].tolist() == [0, 1, 2]


def test_results_that_compile_merged_are_independent():
    first, second = mx.compile(lambda x: (x + 1, x + 1))(mx.ones(2))
    np.asarray(first)[:] = 0
    assert (first.tolist(), second.tolist()) == ([0, 0], [2, 2])


def test_a_view_as_bool_keeps_its_bytes_and_counts_any_but_zero_as_true():
    x = mx.array([7, 0, 1 << 16], mx.int32)
    flags = x.view(mx.bool_)
    mx.eval(flags)
    truth = np.array(x).view(np.uint8) != 0
    assert flags.view(mx.int32).tolist() == x.tolist()
    assert mx.cumsum(flags).tolist() == truth.cumsum().tolist()
    assert mx.argsort(flags).tolist() == truth.argsort(kind="stable").tolist()
    assert mx.array_equal(flags, mx.array(truth))
