"""What a build says when libraries are missing."""

import pytest

from support import ROOT, run


@pytest.fixture
def configure(tmp_path):
    """Gives CMake's complaint, when pkg-config knows only the given modules and versions."""

    def configure(*options, **versions):
        for module, version in versions.items():
            (tmp_path / f"{module}.pc").write_text(f"Name: {module}\nDescription: None\nVersion: {version}\n")
        with pytest.raises(AssertionError) as failure:
            run("cmake", "-S", ROOT, "-B", tmp_path / "build", *options, PKG_CONFIG_LIBDIR=tmp_path, PKG_CONFIG_PATH="")
        return str(failure.value)

    return configure


def test_all_that_is_missing_is_named_at_once(configure):
    complaint = configure(zlib="1.3")
    assert "sudo apt-get install libsleef-dev libyajl-dev libzip-dev liblzma-dev\n" in complaint
    assert "sudo dnf install sleef-devel yajl-devel libzip-devel xz-devel\n" in complaint


def test_sleef_4_is_refused(configure):
    complaint = configure(sleef="4.0.0", yajl="2.1.0", zlib="1.3", libzip="1.7", liblzma="5.4")
    assert "SLEEF 3 (version 4.0.0 is installed, and will not do)" in complaint
    assert "sudo apt-get install libsleef-dev\n" in complaint


def test_pkg_config_and_python_are_named_with_the_rest(configure):
    complaint = configure("-DBRAZE_PYTHON=ON", "-DPKG_CONFIG_EXECUTABLE=/nowhere", "-DPython_EXECUTABLE=/nowhere")
    assert "install pkg-config libsleef-dev libyajl-dev zlib1g-dev libzip-dev liblzma-dev python3-dev\n" in complaint
