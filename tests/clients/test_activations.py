"""What BRAZE_ACTIVATIONS=int8 costs a real model. `pytest -s` prints the figures of docs/language-models.md."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.skipif("avx2" not in Path("/proc/cpuinfo").read_text(), reason="int8 needs AVX2")


@pytest.fixture(scope="module")
def predict(llama, tmp_path_factory):
    output = tmp_path_factory.mktemp("predictions") / "saved.npz"

    def run(bits, activations):
        command = [sys.executable, "-m", "braze", Path(__file__).with_name("predict.py"), llama, str(bits), output]
        subprocess.run(command, env={**os.environ, "BRAZE_ACTIVATIONS": activations}, check=True)
        with np.load(output) as saved:
            predicted, following = saved["predicted"], saved["following"]
        return predicted, np.exp(-predicted[np.arange(len(following)), following].mean())

    return run


@pytest.fixture(scope="module")
def original(predict):
    return predict(16, "exact")


def divergence(wanted, got):
    """Kullback-Leibler, in nats for each token."""
    return (np.exp(wanted) * (wanted - got)).sum(-1).mean()


@pytest.mark.parametrize("bits", [8, 4])
def test_int8_activations_change_predictions_little(predict, original, bits):
    exact, rounded = predict(bits, "exact"), predict(bits, "int8")
    for name, (predicted, perplexity) in {"original": original, "exact": exact, "int8": rounded}.items():
        print(f"{bits} bits, {name}: perplexity {perplexity:.2f}, divergence {divergence(original[0], predicted):.4f}")
    assert 0 < divergence(exact[0], rounded[0]) < 0.01
    assert rounded[1] == pytest.approx(exact[1], rel=0.05)
