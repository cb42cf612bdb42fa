"""scripts/add-to-ollama, on scripts that stand in for ollama's program. tests/clients runs the real one."""

import subprocess

import pytest

from support import BUILD, ROOT, run

CALLS = "mlx_cumsum_axis mlx_fast_gated_delta_update"
GRAMMAR = "libollama_xgrammar.so"


@pytest.fixture
def prefix(tmp_path):
    return tmp_path / "an ollama"


@pytest.fixture
def folder(prefix):
    return prefix / "lib/ollama/mlx_braze"


def write(file, text=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


def install(prefix, version="0.40.4", module="(devel)", calls=CALLS):
    lines = ["#!/bin/sh", f"echo 'Warning: client version is {version}'; exit", calls]
    program = write(prefix / "bin/ollama", "\n".join([*lines, f"mod\tgithub.com/ollama/ollama\t{module}\t"]))
    program.chmod(0o755)
    command = [ROOT / "scripts/add-to-ollama", BUILD, program]
    return subprocess.run(command, capture_output=True, text=True, check=False, umask=0o077)


def test_the_patched_functions_work_where_the_ollama_is_moved(prefix, tmp_path):
    assert install(prefix).returncode == 0
    folder = prefix.rename(tmp_path / "moved") / "lib/ollama/mlx_braze"
    run("cc", f"-I{ROOT}/include", ROOT / "tests/install/ollama_host.c", "-ldl", "-o", tmp_path / "host")
    # The search path leads to the library with the patches, which must not be taken for the public one.
    printed = run(tmp_path / "host", folder / "libmlxc.so", LD_LIBRARY_PATH=folder)
    products, from_nothing, from_sixteen, masked = "6 60", "15 5", "33 11", "0 16"
    assert printed == f"{products} {from_nothing} {from_sixteen} {masked}"
    assert str(BUILD) not in run("ldd", folder / "libmlxc.so")


@pytest.mark.parametrize(
    "ollama", [{"version": "0.100.0"}, {"version": "0.0.0", "module": "v0.40.4"}, {"version": "0.0.0"}]
)
def test_a_recent_ollama_is_accepted(prefix, folder, ollama):
    assert install(prefix, **ollama).returncode == 0
    assert all(path.stat().st_mode & 0o005 == 0o005 for path in [folder.parent, folder, *folder.rglob("*")])


@pytest.mark.parametrize(
    "ollama",
    [
        {"version": "0.9.6"},
        {"version": "0.40.3"},
        {"version": "0.0.0", "module": "v0.39.0"},
        {"version": "0.0.0", "calls": "mlx_cumsum"},
    ],
)
def test_an_old_ollama_is_refused_and_left_alone(prefix, folder, ollama):
    earlier = write(folder / "libmlxc.so", "earlier")
    done = install(prefix, **ollama)
    assert done.returncode == 1
    assert "needs ollama 0.40.4 or later" in done.stderr
    assert earlier.read_text() == "earlier"


def test_an_earlier_install_is_replaced(prefix, folder):
    write(folder / "libmlxc.so", "earlier")
    write(folder / "braze/leftover")
    assert "no structured output" in install(prefix).stdout
    assert list(folder.parent.iterdir()) == [folder]
    assert {str(path.relative_to(folder)) for path in folder.rglob("*")} == {"libmlxc.so", "braze", "braze/libmlxc.so"}
    assert (folder / "libmlxc.so").read_bytes() == (BUILD / "ollama/libmlxc.so").read_bytes()


@pytest.mark.parametrize("place", [".", "mlx_cuda_v13", "mlx_braze"])
def test_the_grammar_library_ends_up_beside_braze(prefix, folder, place):
    write(folder.parent / place / GRAMMAR, "ollama's own")
    for _ in range(2):
        assert "structured output" not in install(prefix).stdout
        assert (folder / GRAMMAR).read_text() == "ollama's own"


def test_an_engine_that_comes_first_is_pointed_out(prefix, folder):
    assert "OLLAMA_LLM_LIBRARY" not in install(prefix).stdout
    write(folder.parent / "mlx_cuda_v13/libmlxc.so")
    assert "OLLAMA_LLM_LIBRARY=mlx_braze" in install(prefix).stdout
