"""The stubs and the signatures come from the declarations in C."""

import inspect
import pickle

import pytest

import braze as mx
from braze import _stubs


def test_stubs_are_current():
    for path, text in _stubs.stubs().items():
        assert path.read_text() == text, "run `python -m braze._stubs`"


def test_functions_describe_themselves():
    assert list(inspect.signature(mx.sum).parameters) == ["a", "axis", "keepdims", "stream"]
    assert list(inspect.signature(mx.array(1).sum).parameters) == ["axis", "keepdims", "stream"]
    assert (mx.random.seed.__module__, mx.random.seed.__name__) == ("braze.random", "seed")
    assert pickle.loads(pickle.dumps(mx.sum)) is mx.sum


@pytest.mark.parametrize(
    "source",
    [
        "mx.sum(mx.array([[1, 2], [3, 4]]), 1, keepdims=True, stream=mx.cpu)",
        "mx.sum()",
        "mx.sum(1)",
        "mx.sum(a=mx.array(1))",
        "mx.sum(mx.array([1]), 0, axis=0)",
        "mx.sum(mx.array([1]), 0, False, None)",
        "mx.sum(mx.array([1]), axes=0)",
        "mx.sum(mx.array([1]), axis=0.5)",
        "mx.sum(mx.array([1]), axis=1)",
        "mx.sum(mx.array([1]), stream=0.5)",
        "mx.sum(mx.array([1]), **{''.join(['ax', 'is']): 0})",
        "mx.zeros([mx.array(2), np.int64(1)])",
        "mx.zeros(2**31)",
        "mx.concatenate([mx.array([1]), 2])",
    ],
)
def test_arguments_are_read_as_in_mlx(oracle, source):
    oracle.check(source)
