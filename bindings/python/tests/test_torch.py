"""PyTorch's tensors as operands. A stand-in runs the same checks where PyTorch is not installed."""

import numpy as np
import pytest

import braze as mx


class Tensor:
    """Exports its memory only once nothing is pending, except that it overlooks a negation, as PyTorch does."""

    def __init__(self, data, pending):
        self.data, self.pending = data, pending

    def resolved(self, flag, data):
        return Tensor(data, self.pending - {flag}) if flag in self.pending else self

    def detach(self):
        return self.resolved("grad", self.data)

    def resolve_conj(self):
        return self.resolved("conj", self.data.conj())

    def resolve_neg(self):
        return self.resolved("neg", -self.data)

    def __dlpack__(self, **options):
        if self.pending - {"neg"}:
            raise BufferError(self.pending)
        return self.data.__dlpack__(**options)


CONVERSIONS = [mx.array, mx.asarray, mx.from_dlpack, lambda t: mx.add(t, 0), lambda t: mx.array(0) + t]


@pytest.mark.parametrize("convert", CONVERSIONS)
def test_what_is_pending_is_applied(convert):
    assert convert(Tensor(np.array([1 + 2j], np.complex64), {"grad", "conj", "neg"})).tolist() == [-1 + 2j]


@pytest.mark.parametrize("convert", CONVERSIONS)
def test_every_kind_of_tensor_converts(convert):
    torch = pytest.importorskip("torch")
    x = torch.nn.Parameter(torch.arange(6.0).reshape(2, 3))
    z = torch.complex(x, x + 1)
    for t in x, x[0, 1], x * 2, x.T, x[:, ::2], x[:1].expand(4, 3), x.bfloat16().T, x > 2, z.conj(), z.conj().imag:
        assert convert(t).tolist() == t.tolist()
    assert convert(x.bfloat16()).dtype == mx.bfloat16
    assert x.requires_grad
