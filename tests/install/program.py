"""Compiles, differentiates, factors and saves. Prints the files that are mapped before and after the last two."""

import io
import json
from pathlib import Path

import mlx.core as mx


def mapped():
    lines = Path("/proc/self/maps").read_text().splitlines()
    return sorted({line[line.index("/") :] for line in lines if "/" in line})


x = mx.linspace(0, 1, 100)
assert mx.allclose(mx.compile(mx.grad(lambda x: mx.sinh(x).sum()))(x), mx.cosh(x))
before = mapped()

# Too large for the library's own routines. Its eigenvalues are 1, and 41 once.
a = mx.eye(40) + 1
spectrum = mx.array([1.0] * 39 + [41.0])
assert mx.allclose(mx.linalg.inv(a) @ a, mx.eye(40), atol=1e-4)
assert mx.allclose(mx.linalg.eigvalsh(a), spectrum, atol=1e-4)
assert mx.allclose(mx.linalg.svd(a)[1], spectrum[::-1], atol=1e-4)
mx.savez_compressed(archive := io.BytesIO(), a=a)
assert mx.array_equal(mx.load(archive, "npz")["a"], a)
print(json.dumps([before, mapped()]))
