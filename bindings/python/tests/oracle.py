"""The real MLX in a second process, as a black box to compare with.

Both sides evaluate the same expression, in which `mx` is the library under test, and describe what came of it.
"""

import pickle
import subprocess
import sys
from dataclasses import dataclass

import numpy as np


@dataclass
class Value:
    """An array. bfloat16 elements are held as float32."""

    dtype: str
    data: np.ndarray


@dataclass
class Raised:
    """An exception. Its type is "crash" if the process died."""

    type: str
    message: str


def describe(mx, result):
    """The result with each array as a Value, and each dtype as its name."""
    if isinstance(result, mx.array):
        data = np.array(result.astype(mx.float32) if result.dtype == mx.bfloat16 else result)
        return Value(describe(mx, result.dtype), data)
    if isinstance(result, mx.Dtype):
        return str(result).rpartition(".")[2]
    if isinstance(result, dict):
        return {key: describe(mx, item) for key, item in result.items()}
    if isinstance(result, list | tuple):
        return (list if isinstance(result, list) else tuple)(describe(mx, item) for item in result)
    return result


def materialise(mx, item):
    """The reverse of describe, for arrays."""
    if isinstance(item, Value):
        return mx.array(item.data, getattr(mx, "bool_" if item.dtype == "bool" else item.dtype))
    if isinstance(item, dict):
        return {key: materialise(mx, part) for key, part in item.items()}
    return type(item)(materialise(mx, part) for part in item) if type(item) in (list, tuple) else item


def outcome(mx, source, variables):
    """Runs `source`, whose last line is an expression. Each Value among the variables arrives as an array."""
    *statements, expression = source.strip().split("\n")
    scope = {"mx": mx, "np": np, **materialise(mx, variables)}
    try:
        exec("\n".join(statements), scope)
        result = eval(expression, scope)
        mx.eval(result)
        return describe(mx, result)
    except Exception as error:
        return Raised(type(error).__name__, str(error))


def assert_same(got, expected, rtol=1e-5, atol=1e-6):
    """Structure, dtypes, shapes and exception types must be equal, and floats close."""
    assert type(got) is type(expected), f"{got} is not like {expected}"
    if isinstance(expected, Raised):
        assert got.type == expected.type, f"{got} is not like {expected}"
    elif isinstance(expected, Value):
        assert (got.dtype, got.data.shape) == (expected.dtype, expected.data.shape)
        if expected.data.dtype.kind in "fc":
            np.testing.assert_allclose(got.data, expected.data, rtol=rtol, atol=atol)
        else:
            np.testing.assert_array_equal(got.data, expected.data)
    elif isinstance(expected, dict):
        assert_same(list(got.items()), list(expected.items()), rtol, atol)
    elif isinstance(expected, list | tuple):
        for mine, theirs in zip(got, expected, strict=True):
            assert_same(mine, theirs, rtol, atol)
    else:
        assert got == expected


class Oracle:
    """Starts on first use, and again after MLX crashes."""

    def __init__(self):
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if self._process:
            self._process.communicate()
        self._process = None

    def run(self, source, **variables):
        """The outcome in MLX."""
        if not self._process:
            serving = f"import sys; sys.path.insert(0, {__file__.rpartition('/')[0]!r}); import oracle; oracle.serve()"
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            self._process = subprocess.Popen([sys.executable, "-c", serving], **pipes)
            assert pickle.load(self._process.stdout) == "mlx.core"
        pickle.dump((source, variables), self._process.stdin)
        self._process.stdin.flush()
        try:
            return pickle.load(self._process.stdout)
        except EOFError:
            self.__exit__()
            return Raised("crash", source)

    def check(self, source, rtol=1e-5, atol=1e-6, **variables):
        """Asserts that the outcome in braze is the same, and gives it."""
        import braze

        got = outcome(braze, source, variables)
        assert_same(got, self.run(source, **variables), rtol, atol)
        return got


def serve():
    import mlx.core as mx

    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    reply = mx.__name__
    while True:
        replies.write(pickle.dumps(reply))
        replies.flush()
        try:
            reply = outcome(mx, *pickle.load(sys.stdin.buffer))
        except EOFError:
            return
