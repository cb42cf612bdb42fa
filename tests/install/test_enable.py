"""`python -m braze --enable`, in environments of their own."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import pip_install, run

WHICH = "import mlx.core as mx; print(mx.__name__)"


def site_packages(environment):
    return next(environment.glob("lib/python*/site-packages"))


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file() and file.suffix != ".pyc"}


@pytest.fixture
def python(installed):
    """Gives all that the environment's Python printed, so that a complaint at start-up would show."""
    return lambda *arguments, **variables: run(installed / "bin/python", *arguments, with_errors=True, **variables)


@pytest.fixture
def other_mlx(installed):
    """Laid out like the mlx wheel: a namespace package, with a folder of stubs beside its `core`."""
    folder = site_packages(installed) / "mlx"
    (folder / "core").mkdir(parents=True)
    (folder / "core.py").write_text("")
    (folder / "utils.py").write_text("import mlx.core as mx")
    return folder


def test_enabling_changes_no_file_and_disabling_leaves_none(installed, python, other_mlx):
    before = contents(installed)
    assert "not braze" in python("-m", "braze", "--info")
    for _ in range(2):
        assert "is now braze for this environment" in python("-m", "braze", "--enable")
    assert python("-c", WHICH) == "braze"
    assert "braze, enabled by" in python("-m", "braze", "--info")
    assert {file.parent for file, _ in contents(installed).items() ^ before.items()} == {site_packages(installed)}
    assert "no longer" in python("-m", "braze", "--disable")
    assert "was not enabled" in python("-m", "braze", "--disable")
    assert python("-c", WHICH) == "mlx.core"
    assert contents(installed) == before
    assert not list(installed.rglob("_braze_finder*"))


@pytest.mark.parametrize("has_mlx", [True, False])
def test_every_way_of_importing_gives_braze(request, python, has_mlx):
    programs = [
        WHICH,
        "from mlx import core; print(core.__name__)",
        "from mlx.core.random import normal; print(type(normal()).__module__)",
        f"import subprocess, sys; subprocess.run([sys.executable, '-I', '-c', {WHICH!r}])",
        f"import importlib, mlx; importlib.invalidate_caches(); {WHICH}",
        f"import braze; braze.install(); {WHICH}",
        "from concurrent.futures import ThreadPoolExecutor; from importlib import import_module\n"
        "with ThreadPoolExecutor(8) as pool: modules = list(pool.map(import_module, ['mlx.core'] * 8))\n"
        "print(*{module.array.__module__ for module in modules})",
    ]
    if has_mlx:
        request.getfixturevalue("other_mlx")
        programs.append("import mlx.utils; print(mlx.utils.mx.__name__)")
    python("-m", "braze", "--enable")
    for program in programs:
        assert python("-c", program) == "braze", program
    assert python("-m", "braze", "-c", WHICH) == "braze"


def test_other_programs_load_only_the_finder(installed, python, other_mlx):
    (site_packages(installed) / "empty.pth").write_text("# Python loads a codec to read any such file.")
    program = "import sys, importlib.util; importlib.util.find_spec('mlx'); print(*sys.modules, *sys.path)"
    before = set(python("-c", program).split())
    python("-m", "braze", "--enable")
    assert set(python("-c", program).split()) - before <= {"_braze_finder", "importlib.machinery"}
    assert not python("-X", "dev", "-c", "import json")


def test_a_script_that_hides_braze_is_named(python, other_mlx, tmp_path):
    python("-m", "braze", "--enable")
    (tmp_path / "braze.py").write_text("")
    attempt = "try: import mlx.core\nexcept ImportError as error: print(error)"
    assert "braze.py hides the package" in python("-c", attempt, cwd=tmp_path)


def test_a_leftover_is_silent_and_an_upgrade_stays_enabled(installed, python, other_mlx, wheel, tmp_path):
    python("-m", "braze", "--enable")
    run(sys.executable, "-m", "pip", "--python", installed / "bin/python", "uninstall", "--yes", "braze")
    (tmp_path / "braze").mkdir()
    assert python("-c", WHICH) == python("-c", WHICH, cwd=tmp_path) == "mlx.core"
    pip_install(installed, "--no-index", wheel)
    assert python("-c", WHICH) == "braze"


def test_info_names_what_is_in_use(installed, python):
    lines = python("-m", "braze", "--info", BRAZE_THREADS="3", BRAZE_ISA="portable", BRAZE_DEVICE="cpu").splitlines()
    rows = dict(line.split(maxsplit=1) for line in lines)
    assert rows["mlx.core"].startswith("absent") and rows["mlx.nn"].startswith("absent")
    assert rows["processor"].endswith(f"({os.uname().machine}), with portable kernels")
    assert (rows["threads"], rows["GPU"]) == ("3", "none: BRAZE_DEVICE is cpu")
    assert Path(rows["LAPACK"]).is_relative_to(installed)


def test_info_says_why_there_is_no_lapack(installed, python, decoys):
    shutil.rmtree(next(installed.rglob("_lapack")))
    assert re.search(r"LAPACK +none: .*needs LAPACK", python("-m", "braze", "--info", LD_LIBRARY_PATH=decoys))


@pytest.fixture
def unwritable(installed):
    """A folder where the finder must go stops even root, whom no permission does."""
    (site_packages(installed) / "_braze_finder.py").mkdir()


def test_an_environment_that_cannot_be_written_is_an_error_that_names_it(installed, unwritable):
    before = contents(installed)
    done = subprocess.run([installed / "bin/python", "-Im", "braze", "--enable"], capture_output=True, check=False)
    assert done.returncode == 1
    assert done.stderr.decode().startswith(f"braze: cannot write to {site_packages(installed)}: ")
    assert contents(installed) == before


def test_the_users_own_site_is_the_second_choice(installed, python, other_mlx, unwritable, tmp_path):
    settings = installed / "pyvenv.cfg"
    settings.write_text(settings.read_text().replace("site-packages = false", "site-packages = true"))
    user = {"PYTHONUSERBASE": tmp_path / "user"}
    assert "for this user only (cannot write to" in python("-m", "braze", "--enable", **user)
    assert python("-c", WHICH, **user) == "braze"
    assert python("-c", WHICH, PYTHONUSERBASE=tmp_path / "another") == "mlx.core"
    assert "no longer" in python("-m", "braze", "--disable", **user)
    assert python("-c", WHICH, **user) == "mlx.core"
