"""Random programs of nested branches and loops, which run either as nodes or unrolled in Python.

A program maps a list of arrays of one shape to another. `python flow_programs.py FIRST LAST` checks a range of seeds.
"""

import random
import sys

import numpy as np

import braze as mx


class Unrolled:
    """Reads no values, so that it works under every transform. No while loop here takes more than three steps."""

    @staticmethod
    def cond(pred, true_fun, false_fun, *operands):
        return [mx.where(pred, a, b) for a, b in zip(true_fun(*operands), false_fun(*operands), strict=True)]

    @staticmethod
    def while_loop(test, body, state):
        for _ in range(3):
            state = Unrolled.cond(test(state), body, list, state)
        return state

    @staticmethod
    def scan(f, state, xs, reverse):
        ys = []
        for i in range(len(xs))[:: -1 if reverse else 1]:
            state, y = f(state, xs[i])
            ys.insert(0 if reverse else len(ys), y)
        return state, mx.stack(ys)


@mx.custom_function
def steep(x):
    return mx.sin(x)


steep.vjp(lambda x, cotangent, _: 2 * cotangent)
steep.jvp(lambda x, tangent: 3 * tangent)


def position(a):
    return mx.stop_gradient(mx.abs(a[0, 0]) * 7.3).astype(mx.int32) % a.shape[0]


def assigned(a, b):
    a = mx.array(a)
    a[position(b)] = b[0]
    return a


def drawn(a, b):
    key = mx.stack([position(b), position(a)]).astype(mx.uint32)
    return a + mx.random.uniform(shape=a.shape, key=key).astype(a.dtype)


def solved(a, b):
    return mx.linalg.solve(a @ a.T + 4 * mx.eye(a.shape[0], dtype=a.dtype), b)


OPS = [
    lambda a, b: a,
    lambda a, b: mx.sin(a + b),
    lambda a, b: mx.tanh(a * b) + 0.3,
    lambda a, b: a[::-1, ::-1],
    lambda a, b: mx.broadcast_to(a[:1], b.shape),
    lambda a, b: a.T.reshape(b.shape),
    lambda a, b: mx.full(a.shape, 0.37, a.dtype),
    lambda a, b: a - b.mean(axis=0),
    lambda a, b: mx.softmax(a, axis=1) + mx.cos(mx.cumsum(b, axis=0)),
    lambda a, b: mx.tanh(a @ b.T @ a / a.size),
    lambda a, b: a[position(b)] * mx.cos(b),
    lambda a, b: a.at[position(b)].add(mx.sin(b[-1])),
    lambda a, b: mx.concatenate([a[1:], b[:1]]),
    lambda a, b: a * mx.where(b > 0.11, 1, -1).astype(mx.int8),
    lambda a, b: steep(a) - b / 2,
    lambda a, b: mx.checkpoint(lambda x, y: mx.sin(x) * mx.cos(y))(a, b),
    lambda a, b: mx.compile(lambda x, y: mx.cos(x - y))(a, b),
    assigned,
    drawn,
    solved,
]


def block(flow, seed, visible, count, depth, loops):
    """`count` arrays made from the visible ones. The same seed makes the same choices, however often it is traced."""
    rng = random.Random(seed)
    visible = list(visible)

    def pick():
        return visible[-1 - min(int(rng.expovariate(0.3)), len(visible) - 1)]

    for _ in range(rng.randint(1, 4)):
        if depth and rng.random() < 0.5:
            operands = [pick() for _ in range(rng.randint(1, 3))]
            visible += nested(flow, rng.getrandbits(32), list(visible), operands, depth - 1, loops)
        else:
            visible.append(rng.choice(OPS)(pick(), pick()))
    return [pick() for _ in range(count)]


def nested(flow, seed, outer, operands, depth, loops):
    rng = random.Random(seed)
    count, a, b = len(operands), rng.choice(outer), rng.choice(outer)

    def body(given, extra=0, other=0):
        return block(flow, seed + 1 + other, [*outer, *given], count + extra, depth, loops)

    def step(state, x):
        *state, y = body([x, *state], extra=1)
        return state, y

    kind = rng.choice(["cond", *loops])
    if kind == "cond":
        return flow.cond(a[0, 0] > 0.11, lambda *x: body(x), lambda *x: body(x, other=1), *operands)
    if kind == "while":
        start = [position(a) % 4, *operands]
        return flow.while_loop(lambda s: s[0] < 3, lambda s: [s[0] + 1, *body(s[1:])], start)[1:]
    xs = mx.stack([a, b, a * b][: rng.randint(1, 3)])
    state, ys = flow.scan(step, operands, xs[::-1] if rng.random() < 0.3 else xs, reverse=rng.random() < 0.5)
    return [*state, ys[0] - ys.mean(axis=0) / 2]


def with_vmap(f, rng):
    axes = [0, *(rng.choice([0, None]) for _ in range(2))]
    rng.shuffle(axes)

    def mapped(*xs):
        batches = [x if axis is None else mx.stack([x, 0.2 - x, x * 0.6]) for x, axis in zip(xs, axes, strict=True)]
        return [y[0] + y[1] / 2 - y[2] / 3 for y in mx.vmap(f, tuple(axes))(*batches)]

    return mapped


def with_derivative(transform):
    def wrap(f, rng):
        chosen, primal_used = rng.sample(range(3), rng.randint(1, 3)), rng.random() < 0.5

        def derived(*xs):
            def partial(*some):
                given = dict(zip(chosen, some, strict=True))
                return f(*(given.get(i, x) for i, x in enumerate(xs)))

            seeds = [mx.cos(x) for x in xs][: len(chosen) if transform is mx.jvp else 3]
            values, derivatives = transform(partial, [xs[i] for i in chosen], seeds)
            return [d + v if primal_used else d for d, v in zip(derivatives * 3, values, strict=False)]

        return derived

    return wrap


TRANSFORMS = {
    "compile": lambda f, _: mx.compile(f),
    "shapeless": lambda f, _: mx.compile(f, shapeless=True),
    "checkpoint": lambda f, _: mx.checkpoint(f),
    "vmap": with_vmap,
    "jvp": with_derivative(mx.jvp),
    "vjp": with_derivative(mx.vjp),
}


def results(flow, seed):
    rng = random.Random(seed)
    names = rng.choices(list(TRANSFORMS), k=rng.randint(0, 3))
    loops = ["scan"] if "vjp" in names else ["scan", "while"]
    depth = rng.randint(0, 2 if len(names) < 2 else 1)

    def f(*xs):
        made = nested(flow, seed, list(xs), list(xs[: 1 + seed % 3]), depth, loops)
        return block(flow, -seed, [*xs, *made], 3, 0, loops)

    for name in names:
        f = TRANSFORMS[name](f, rng)
    dtype = mx.float64 if len(names) > 1 or rng.random() < 0.5 else mx.float32
    found = []
    for _ in range(2):
        rows, columns = rng.choice([1, 2, 5]), rng.choice([1, 3, 17, 67])
        values = np.random.default_rng(rng.getrandbits(32)).uniform(-1, 1, (3, rows, columns))
        plain, turned, row = mx.array(values[0], dtype), mx.array(values[1].T, dtype), mx.array(values[2, 0], dtype)
        inputs = [plain, turned.T, mx.broadcast_to(row, (rows, columns))]
        rng.shuffle(inputs)
        outputs = rng.sample(f(*inputs), rng.randint(1, 3))
        if rng.random() < 0.5:
            mx.eval(outputs)
        found += [np.array(x) for x in outputs + inputs]  # The inputs must not have been overwritten.
    return names, found


def check(seed):
    names, expected = results(Unrolled, seed)
    for ours, theirs in zip(results(mx, seed)[1], expected, strict=True):
        tolerance = 1e-9 if ours.dtype == np.float64 else 1e-4
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=f"under {names}", strict=True)


if __name__ == "__main__":
    for number in range(*map(int, sys.argv[1:])):
        try:
            check(number)
        except (AssertionError, ValueError, IndexError, RuntimeError) as error:
            print(number, " ".join(str(error).split())[:250], flush=True)
