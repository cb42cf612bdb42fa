"""No argument crashes the interpreter, hangs it or leaks."""

import subprocess
import sys
from pathlib import Path

import pytest

import braze as mx


def test_every_function_survives_every_odd_value(tmp_path):
    command = [sys.executable, Path(__file__).with_name("bad_arguments.py")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600, check=False)
    assert done.returncode == 0, done.stdout + done.stderr[-2000:]


def test_differences_of_a_huge_order_are_empty():
    assert mx.diff(mx.ones((2, 3)), 2**31 - 1).shape == (2, 0)


def test_settings_check_their_types():
    for call in (lambda: mx.config.get("unset", "1"), lambda: mx.config.update(1, 1), lambda: mx.set_printoptions(0.5)):
        with pytest.raises(TypeError):
            call()
