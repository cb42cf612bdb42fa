"""The installed C library, through CMake and through pkg-config."""

import shlex
import shutil

import pytest

from support import BUILD, ROOT, run


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Staged as a package would be, and then moved."""
    stage = tmp_path_factory.mktemp("stage")
    run("make", "install", f"BUILD={BUILD}", f"DESTDIR={stage}", "PREFIX=/opt/braze", cwd=ROOT)
    return (stage / "opt/braze").rename(stage / "another place")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return shutil.copytree(ROOT / "tests/install/project", tmp_path_factory.mktemp("host") / "project")


@pytest.fixture(scope="module")
def built(prefix, project):
    run("cmake", "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", project / "build")
    return project / "build"


def pkg_config(prefix, *options):
    """No other package is in sight, so that none can be needed."""
    return shlex.split(
        run("pkg-config", "--cflags", "--libs", *options, "braze", PKG_CONFIG_LIBDIR=prefix / "lib/pkgconfig")
    )


def check_host(program, prefix, *, is_static, **variables):
    assert run(program, program.with_suffix(".mlxfn"), **variables) == "1 -4 0 1"
    linked = run("ldd", program, **variables)
    assert "libmlxc" not in linked if is_static else f"libmlxc.so => {prefix}/" in linked


def symbols(library, *options):
    return {line.split()[2] for line in run("nm", "--defined-only", *options, library).splitlines() if " " in line}


@pytest.mark.parametrize("target", ["by-target", "by-variables", "shared", "static"])
def test_cmake(built, prefix, target):
    check_host(built / target, prefix, is_static=target == "static")


def test_pkg_config_shared(prefix, project, tmp_path):
    run("cc", project / "main.c", *pkg_config(prefix), "-o", tmp_path / "host")
    check_host(tmp_path / "host", prefix, is_static=False, LD_LIBRARY_PATH=prefix / "lib")


# lld cannot read GCC's LTO objects, and collects a section that only its ends refer to.
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_pkg_config_static(prefix, project, tmp_path, linker):
    flags = ["-l:libmlxc.a", "-Wl,--as-needed", *pkg_config(prefix, "--static")]
    run(
        "cc", project / "main.c", *flags, f"-fuse-ld={linker}", "-fno-lto", "-Wl,--gc-sections", "-o", tmp_path / "host"
    )
    check_host(tmp_path / "host", prefix, is_static=True)


def test_the_static_library_can_be_part_of_a_shared_one(prefix, project, tmp_path):
    flags = ["-l:libmlxc.a", "-Wl,--as-needed", *pkg_config(prefix, "--static")]
    run("cc", "-shared", "-fPIC", project / "main.c", *flags, "-o", tmp_path / "plugin.so")
    run("cc", tmp_path / "plugin.so", "-o", tmp_path / "host")
    check_host(tmp_path / "host", prefix, is_static=True)


def test_both_libraries_define_the_same_names(prefix):
    public = symbols(prefix / "lib/libmlxc.so", "--dynamic")
    assert "mlx_add" in public
    assert symbols(prefix / "lib/libmlxc.a", "--extern-only") == public


def test_the_demo_builds(prefix, tmp_path):
    examples = ROOT / "examples"
    run("cc", f"-I{examples}/common", *examples.glob("*/*.c"), *pkg_config(prefix), "-lm", "-o", tmp_path / "demo")
    assert "Last loss" in run(tmp_path / "demo", "-n", "1", ROOT / "README.md", LD_LIBRARY_PATH=prefix / "lib")


def test_no_package_file_names_the_checkout(prefix):
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert files
    assert [file for file in files if str(ROOT) in file.read_text() or str(BUILD) in file.read_text()] == []
