"""The three ways in."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import braze

PROGRAM = """
import sys
import mlx.core as mx, mlx.core.random
from mlx.core.metal import is_available
print(__name__, sys.argv[1:], mx.__name__, (mx.array(1) + 1).item(), "libmlx" in open("/proc/self/maps").read())
"""
EXPECTED = "__main__ ['a', '-m'] braze 2 False"


@pytest.fixture(params=["with the wheel", "without it"])
def run(request, python, tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    if request.param == "with the wheel":
        return lambda *arguments: python(*arguments, cwd=tmp_path)
    (tmp_path / "alone").mkdir()
    (tmp_path / "alone/braze").symlink_to(Path(braze.__file__).parent)
    return lambda *arguments: python("-S", *arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "alone"})


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "braze", "program.py"],
        ["-m", "braze", "-m", "program"],
        ["-m", "braze", "-c", PROGRAM],
        ["-c", "import braze; braze.install(); braze.install()" + PROGRAM],
    ],
)
def test_mlx_core_is_braze(run, arguments):
    assert run(*arguments, "a", "-m") == EXPECTED


SPAWNING = """
import multiprocessing
import mlx.core as mx
def name(): return mx.__name__
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(name))
"""


def test_a_spawned_child_gets_braze_too(run, tmp_path):
    (tmp_path / "spawning.py").write_text(SPAWNING)
    assert run("-m", "braze", "spawning.py") == "braze"


def test_a_script_finds_its_neighbours_and_sets_the_status(tmp_path):
    (tmp_path / "neighbour.py").write_text("STATUS = 7")
    (tmp_path / "main.py").write_text("import neighbour; raise SystemExit(neighbour.STATUS)")
    for arguments, status in (([tmp_path / "main.py"], 7), ([tmp_path / "missing.py"], 1), ([], 2), (["--help"], 0)):
        assert subprocess.run([sys.executable, "-m", "braze", *arguments], capture_output=True).returncode == status


@pytest.mark.parametrize("arguments", [["app/__main__.py"], ["app"], ["-m", "app"]])
def test_a_program_sees_what_python_would_show_it(python, tmp_path, arguments):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__main__.py").write_text(
        "import atexit, sys\n"
        "path = [folder for folder in sys.path if not folder.endswith('_stand_in')]\n"
        "atexit.register(lambda: print(sys.argv, path, vars(sys.modules['__main__']) is globals()))\n"
        "print(__file__, __name__, __package__)\n"
        "sys.exit()"
    )
    assert python("-m", "braze", *arguments, cwd=tmp_path) == python(*arguments, cwd=tmp_path)


def test_the_wheels_python_runs_on_braze(python):
    program = "import mlx.nn, mlx.optimizers, mlx.utils; print(type(mlx.nn.Linear(2, 2).weight).__module__)"
    assert python("-m", "braze", "-c", program) == "braze"


def test_installing_too_late_is_an_error():
    program = "import mlx.core, braze; braze.install()"
    assert b"ImportError" in subprocess.run([sys.executable, "-c", program], capture_output=True).stderr


def test_importing_loads_little(python):
    program = (
        "import sys, braze; print([name for name in ('numpy', 'mlx', 'inspect', 'typing') if name in sys.modules])"
    )
    assert python("-S", "-c", program, env={"PYTHONPATH": str(Path(braze.__file__).parents[1])}) == "[]"
