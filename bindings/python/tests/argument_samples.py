"""The odd values that bad_arguments.py tries, and good arguments for each function, among which it puts them."""

import random

import numpy as np

import braze as mx
from drawing import Draw, Dtype
from op_cases import CASES
from oracle import materialise

INT_MAX = 2**31 - 1


class Hostile:
    """Claims to be a number, a sequence, an array and a file, and fails at each."""

    def fail(self, *args, **kwargs):
        raise KeyError("hostile")

    __index__ = __float__ = __bool__ = __len__ = __getitem__ = __mlx_array__ = __dlpack__ = __fspath__ = __call__ = fail
    read = write = seek = tell = fail


class Shrinking:
    """An integer that empties the list that holds it when it is read."""

    def __init__(self, owner):
        self.owner = owner

    def __index__(self):
        self.owner.clear()
        return 0

    def __mlx_array__(self):
        return mx.array(self.__index__())

    @staticmethod
    def in_list():
        items = []
        items += [Shrinking(items) for _ in range(3)]
        return items


def endless_list():
    items = []
    items.append(items)
    return items


def matrix():
    return mx.array([[2.0, 0.5], [0.5, 5.0]])


def odd_values():
    """The callee may change an array or a list, so each function gets new ones."""
    numbers = [None, True, 0, 1, -1, 2, 77, INT_MAX, -INT_MAX - 1, 2**31, 2**63 - 1, -(2**63), 2**64, -(10**400)]
    numbers += [0.5, 1e308, float("nan"), 1j, np.int8(-1)]
    texts = ["", "text", "a\0b", "\ud800", b"bytes"]
    lists = [(), [0], (-1, -1), [INT_MAX] * 3, [2**63], [1] * 65, [None], [[0, 1], [2]], [[INT_MAX] * 2] * 2, ["a"]]
    lists += [endless_list(), [matrix(), None], [Hostile()], {"key": matrix()}, {1: None}, range(2**62)]
    arrays = [mx.array(1.5), mx.array(-77), mx.array([INT_MAX, 0]), mx.array([True]), mx.array([1j, 2]), matrix()]
    arrays += [mx.zeros(0), mx.zeros((0, INT_MAX), mx.int32), mx.zeros([1] * 32), matrix()[mx.array([77, 0])]]
    others = [np.ones((2, 2)), np.array(["a"]), mx.bool_, mx.complex64, mx.gpu, mx.array, object(), Hostile(), ...]
    others += [slice(2**70, None, -(2**63)), lambda *args: None, lambda *args: (matrix(), "text")]
    return [*numbers, *texts, *lists, *arrays, *others]


# ---- Good arguments ----

# By the parameter's name, for what op_cases does not cover. Any other required parameter gets a matrix.
BY_NAME = {
    "fun f true_fun false_fun body_fun": lambda: lambda *args: args[0],
    "cond_fun": lambda: lambda *args: False,
    "pred": lambda: True,
    "primals tangents cotangents": lambda: [matrix()],
    "arrays": lambda: {"key": matrix()},
    "file file_or_callback": lambda: "new",
    "dtype to kind arg1 arg2": lambda: mx.float32,
    "device type device_type s": lambda: mx.cpu,
    "stream": lambda: mx.default_stream(mx.cpu),
    "name format_spec": lambda: "",
    "limit": lambda: 1 << 30,
    "count seed default_value index key source destination axis1 axis2 indices_or_sections value configs": lambda: 1,
    "shape": lambda: 4,
    "axes": lambda: (1, 0),
}
GOOD = {name: make for names, make in BY_NAME.items() for name in names.split()}

# Where the names are not enough.
BY_FUNCTION = {
    "load": lambda: {"file": "file.npy"},
    "import_function": lambda: {"file": "function"},
    "scan": lambda: {"f": lambda state, x: (state, x), "xs": matrix()},
    "grad": lambda: {"fun": mx.sum},
    "value_and_grad": lambda: {"fun": mx.sum},
    "iinfo": lambda: {"dtype": mx.int8},
    "set_activations": lambda: {"name": "exact"},
    "array.__setstate__": lambda: {"state": matrix().__getstate__()},
}

NOT_MADE = {"ArrayAt", "ArrayIterator", "Dtype"}  # These classes have no constructor.
EXCUSED = {
    "it needs a second process": "distributed.send distributed.recv distributed.recv_like distributed.Group.split",
    "it takes a private handle": "FunctionExporter distributed.Group distributed.Group.__init__",
    "an array's size is fixed": "array.__delitem__",
    "it takes only a view that its array gave out": "array.__release_buffer__",
    "there is no GPU": "fast.cuda_kernel fast.precompiled_cuda_kernel fast.metal_kernel",
}


def entered(context):
    context.__enter__()
    return context


RECEIVERS = {
    "array": [matrix, lambda: mx.array(1), lambda: mx.zeros((0, 1), mx.complex64)],
    "ArrayAt": [lambda: matrix().at[0], lambda: matrix().at],
    "ArrayIterator": [lambda: iter(matrix())],
    "ArrayLike": [lambda: mx.ArrayLike(Shrinking([]))],
    "Device": [mx.default_device],
    "Dtype": [lambda: mx.float32],
    "FunctionExporter": [lambda: mx.exporter("exported", mx.negative)],
    "PrintOptions": [mx.get_printoptions],
    "Stream": [GOOD["stream"]],
    "StreamContext": [lambda: entered(mx.stream(mx.cpu))],
    "ThreadLocalStream": [lambda: mx.new_thread_local_stream(mx.cpu)],
    "config.ScopedUpdate": [lambda: entered(mx.config.scoped_update())],
    "custom_function": [lambda: mx.custom_function(mx.negative)],
    "distributed.Group": [mx.distributed.init],
    "finfo": [lambda: mx.finfo(mx.float32)],
    "iinfo": [lambda: mx.iinfo(mx.int8)],
}


def named_arguments(name, signature):
    chosen = BY_FUNCTION.get(name, dict)()
    for p in signature.parameters.values():
        if p.name not in chosen and p.default is p.empty and p.kind != p.VAR_KEYWORD:
            value = GOOD.get(p.name, matrix)()
            chosen[p.name] = (value,) if p.kind == p.VAR_POSITIONAL else value
    return chosen


def drawn_arguments(name, signature, seed):
    def build(item):
        return eval(repr(item)) if isinstance(item, Dtype) else materialise(mx, item)

    call = CASES[name](Draw(random.Random(seed).choice, smooth=seed % 2 == 0)).map(build)
    return signature.bind(*call.args, **call.kwargs).arguments
