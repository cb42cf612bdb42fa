"""What a write through NumPy reaches: the array and its views, and nothing else."""

import copy
import mmap
import random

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
    "stack": lambda x: mx.stack([x])[0],
    "concatenate": lambda x: mx.concatenate([x]),
    "pad": lambda x: mx.pad(x, 0),
    "pad with edges": lambda x: mx.pad(x, 0, "edge"),
    "tile": lambda x: mx.tile(x, 1),
    "repeat": lambda x: mx.repeat(x, 1),
    "full": lambda x: mx.full((3, 2), x)[1],
    "stop_gradient": mx.stop_gradient,
    "contiguous": mx.contiguous,
    "einsum": lambda x: mx.einsum("i->i", x),
    "real": lambda x: x.real,
    "topk": lambda x: mx.topk(x, 2),
    "vmap": mx.vmap(lambda x: x),
    "assigned": lambda x: (y := mx.zeros(2), y.__setitem__(..., x))[0],
}
SOURCES = {"stored": lambda: mx.array([1.0, 2.0]), "lazy": lambda: mx.arange(2.0) + 1}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("how", SAME_VALUES)
@pytest.mark.parametrize("written", [0, 1])
@pytest.mark.parametrize("is_stored", [False, True])
def test_an_array_and_one_made_from_it_are_independent(source, how, written, is_stored):
    x = SOURCES[source]()
    pair = [x, SAME_VALUES[how](x)]
    if is_stored:
        mx.eval(pair)
    np.asarray(pair[written])[:] = 0
    assert (pair[written].tolist(), pair[1 - written].tolist()) == ([0, 0], [1, 2])


@pytest.mark.parametrize("how", SAME_VALUES)
def test_an_array_made_during_an_export_is_independent(how):
    x = mx.array([1.0, 2.0])
    memory = np.asarray(x)
    first = SAME_VALUES[how](x)
    memory[:] = 3
    second, third = SAME_VALUES[how](x), SAME_VALUES[how](x)
    np.asarray(third)[:] = 4
    memory[:] = 5
    assert [a.tolist() for a in (first, second, third, x)] == [[1, 2], [3, 3], [4, 4], [5, 5]]


READERS = {
    "arithmetic": lambda x: x * 2,
    "of a view": lambda x: x[::2, 1].T + 1,
    "sum": lambda x: x.sum(0),
    "product": lambda x: x @ x.T,
    "gather": lambda x: x[mx.array([1, 0])],
    "reshape that copies": lambda x: x.T.reshape(-1),
    "compiled": mx.compile(lambda x: x + 1),
    "gradient": mx.grad(lambda x: (x * x).sum()),
    "captured by vmap": lambda x: mx.vmap(lambda y: y * x)(mx.ones(2)),
    "captured by a branch": lambda x: mx.cond(mx.array(True), lambda: x[1:] + 1, lambda: x[1:]),
}


@pytest.mark.parametrize("size", [4, 200])
@pytest.mark.parametrize("how", READERS)
@pytest.mark.parametrize("is_exported", [False, True])
def test_an_op_sees_its_input_as_it_was(how, size, is_exported):
    x = mx.ones((size, size)) + mx.arange(size)
    want = READERS[how](mx.array(np.array(x))).tolist()
    memory = np.asarray(x) if is_exported else None
    y = READERS[how](x)
    (memory if is_exported else np.asarray(x))[:] = -1
    assert y.tolist() == want


def test_ops_on_an_exported_array_take_at_most_one_copy():
    x = mx.zeros((1000, 100))
    memory, before = np.asarray(x), mx.get_active_memory()
    rows = [x[mx.array([i])] for i in range(20)]
    assert mx.get_active_memory() - before < x.nbytes / 10
    sums = [x + i for i in range(20)]
    assert mx.get_active_memory() - before < x.nbytes * 1.1
    del memory, rows, sums
    assert mx.get_active_memory() == before


@pytest.mark.parametrize("how", COPIES)
def test_a_copy_is_safe_from_views_and_from_earlier_loans(how):
    x = mx.array([1.0, 2.0])
    before = COPIES[how](x)
    memory = np.asarray(x[:1])
    during = COPIES[how](x)
    memory[:] = 0
    assert (x.tolist(), before.tolist(), during.tolist()) == ([0, 2], [1, 2], [1, 2])


VIEWS = {
    "row": lambda x, xp: x[3],
    "element": lambda x, xp: x[3, 2, ...],
    "slice": lambda x, xp: x[3:4, None, ::-2],
    "iterated": lambda x, xp: next(iter(x)),
    "everything": lambda x, xp: x[...],
    "asarray": lambda x, xp: xp.asarray(x),
    "chain": lambda x, xp: xp.flip(x.reshape(2, -1).T.swapaxes(0, 1))[1, :3],
    "axes": lambda x, xp: xp.moveaxis(xp.expand_dims(xp.atleast_3d(x), 0), 1, -1).squeeze().mT[0],
    "equal parts": lambda x, xp: xp.split(x, 2, -1)[1],
    "cut": lambda x, xp: xp.split(x, [1, 3])[1],
    "unstacked": lambda x, xp: xp.unstack(x, axis=1)[2],
}
BASES = {
    "computed": lambda n: mx.ones((n, n)) * mx.ones(n),
    "constant": lambda n: mx.ones((n, n)),
    "repeated rows": lambda n: mx.full((n, n), mx.array([1.0] * n)),
}


@pytest.mark.parametrize("size", [4, 200])
@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("is_stored", [False, True])
def test_an_array_and_its_views_share_memory_at_any_size(size, base, view, is_stored):
    x, want = BASES[base](size), np.ones((size, size), np.float32)
    part, sibling, wanted_part = VIEWS[view](x, mx), x.T, VIEWS[view](want, np)
    for value, (ours, theirs) in enumerate([(part, wanted_part), (x, want), (part, wanted_part)], 2):
        if is_stored:
            mx.eval(x, part, sibling)
        np.asarray(ours)[...] = theirs[...] = value
        assert (x.tolist(), part.tolist(), sibling.tolist()) == (want.tolist(), wanted_part.tolist(), want.T.tolist())


def test_a_reshape_that_has_to_copy_is_no_view():
    x = mx.array([[1, 2], [3, 4]])
    flat = x.T.reshape(-1)
    tail = flat[2:]
    np.asarray(tail)[:] = 0
    np.asarray(x)[0] = 9
    assert (x.tolist(), flat.tolist()) == ([[9, 9], [3, 4]], [1, 3, 0, 0])


def test_assignment_parts_an_array_from_its_views():
    x = mx.array([1, 2, 3])
    head, tail = x[:1], x[1:]
    last = tail[1:]
    np.asarray(x)[:] += 10
    tail[0] = 0
    np.asarray(x)[:] += 10
    x += 1
    np.asarray(x)[:] = 0
    assert [a.tolist() for a in (x, head, tail, last)] == [[0, 0, 0], [21], [0, 13], [23]]


def test_exporting_every_row_copies_nothing():
    x = mx.zeros((2000, 50)) + mx.arange(50)
    mx.eval(x)
    rows, before = list(x), mx.stats()["bytes_allocated"]
    assert all(np.asarray(row)[-1] == 49 for row in rows)
    assert mx.stats()["bytes_allocated"] - before < 100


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


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack])
def test_exported_rows_do_not_keep_their_array(export):
    before, x = mx.get_active_memory(), mx.arange(4 * 500 * 1000).reshape(4, 500, 1000) + 1
    want = np.array(x)
    first, last = export(x[0, 0]), export(x[:, -1, ::-1] if export is np.asarray else x[:, -1])
    del x
    assert mx.get_active_memory() - before <= 5 * 2 * mmap.PAGESIZE
    assert np.array_equal(first, want[0, 0])
    assert np.array_equal(np.sort(last), want[:, -1])


@pytest.mark.parametrize("exported", [0, 1])
def test_a_row_does_not_keep_its_array_after_an_export(exported):
    before, x = mx.get_active_memory(), mx.zeros((1000, 100)) + mx.arange(100)
    row = x[-1]
    np.array([x, row][exported])
    del x
    assert mx.get_active_memory() - before <= row.nbytes + 1
    assert row.tolist() == list(range(100))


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


def test_a_write_to_one_of_several_overlapping_windows_changes_nothing_else():
    x = mx.arange(5.0)
    windows = mx.as_strided(x, (2, 3), (2, 1))
    np.asarray(windows)[0, 2] = 9
    assert (windows.tolist(), x.tolist()) == ([[0, 1, 9], [2, 3, 4]], [0, 1, 2, 3, 4])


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


# Each keeps two axes. The last two make new arrays.
STEPS = [
    lambda x, xp: x.T,
    lambda x, xp: x[::-1],
    lambda x, xp: x[: 1 + len(x) // 20],
    lambda x, xp: x[:, -1][None],
    lambda x, xp: x[...],
    lambda x, xp: x + 1,
    lambda x, xp: xp.tile(x, (1, 1)),
]


@pytest.mark.parametrize("seed", range(30))
def test_random_programs_share_what_numpy_shares(seed):
    choose = random.Random(seed).randrange
    before = mx.get_active_memory()
    pairs, exports = [(mx.ones((60, 50)), np.ones((60, 50), np.float32))], []
    for value in range(150):
        place, action = choose(len(pairs)), choose(10)
        ours, theirs = pairs[place]
        if action < 4:
            step = STEPS[choose(len(STEPS))]
            pairs.append((step(ours, mx), step(theirs, np).copy() if step in STEPS[-2:] else step(theirs, np)))
        elif action == 4:
            mx.eval(ours)
        elif action == 5:
            exports.append((np.asarray(ours), theirs))
        elif action == 6:
            np.asarray(ours)[0] = theirs[0] = value
        elif action == 7 and exports:
            for memory in exports.pop(choose(len(exports))):
                memory[-1] = value
        elif action == 8 and not theirs.flags.owndata:
            del pairs[place]
        else:
            assert ours.tolist() == theirs.tolist()
    ours = theirs = memory = None
    while pairs:
        assert np.array_equal(*pairs.pop(choose(len(pairs))))
    assert all(np.array_equal(*pair) for pair in exports)
    exports.clear()
    assert mx.get_active_memory() == before
