"""The Python package, in environments that hold nothing else and have no compiler on their PATH."""

import json
import re
import shutil
from pathlib import Path
from zipfile import ZipFile

import pytest

from support import ROOT, pip_install, run

LAPACK = "lib[^/]*(blas|lapack)[^/]*$"


def run_program(environment, **variables):
    program = shutil.copy(ROOT / "tests/install/program.py", environment)
    return json.loads(run(environment / "bin/python", "-m", "braze", program, PATH=environment / "bin", **variables))


def matching(pattern, files):
    return [Path(file) for file in files if re.search(pattern, file)]


def are_all_within(folder, files):
    return bool(files) and all(file.is_relative_to(folder) for file in files)


def test_the_wheel_prefers_its_own_libraries_and_opens_lapack_and_libzip_only_when_needed(installed):
    before, after = run_program(installed)
    assert matching(f"{LAPACK}|libzip", before) == []
    for pattern in (LAPACK, "libsleef", "libyajl", "libzip"):
        assert are_all_within(installed, matching(pattern, after))


def test_the_wheel_works_where_the_system_has_no_libraries(installed, decoys):
    _, after = run_program(installed, LD_LIBRARY_PATH=decoys)
    assert are_all_within(installed, matching(LAPACK, after))
    # The decoys do hide the system's.
    shutil.rmtree(next(installed.rglob("_lapack")))
    with pytest.raises(AssertionError, match="needs LAPACK"):
        run_program(installed, LD_LIBRARY_PATH=decoys)


def test_the_user_can_choose_another_lapack(installed):
    _, after = run_program(installed, BRAZE_LAPACK="libopenblas.so.0")
    assert matching(LAPACK, after)
    assert matching("libscipy_openblas", after) == []


def test_each_library_in_the_wheel_has_its_licence(wheel):
    with ZipFile(wheel) as archive:
        names = archive.namelist()
        libraries = {re.match("lib(?:scipy_)?([a-z0-9]+)", file.name)[1] for file in matching(r"/lib[^/]*\.so", names)}
        licences = {file.stem: archive.read(str(file)).decode() for file in matching("/licenses/.", names)}
    assert libraries == {"openblas", "sleef", "yajl", "zip", "crypto", "bz2", "lzma"}
    for library in libraries:
        assert {"crypto": "openssl", "bz2": "bzip2"}.get(library, library) in licences[library].lower()


def test_pip_installs_the_last_commit_from_git(environment):
    # Unoptimised, which takes a quarter of the time. The wheel above is optimised.
    pip_install(environment, "--no-cache-dir", f"git+{ROOT.as_uri()}", SKBUILD_CMAKE_BUILD_TYPE="None")
    _, after = run_program(environment)
    assert are_all_within(environment, matching(LAPACK, after))
