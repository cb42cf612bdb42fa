"""Builds braze's Python package for the peers' interpreter, without installing anything in their environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The settings of a wheel. SKBUILD keeps the module out of the sources, where a developer's own build may lie.
SETTINGS = ["-DBRAZE_PYTHON=ON", "-DCMAKE_BUILD_TYPE=Release", "-DBRAZE_LTO=ON", "-DSKBUILD=ON"]


def run_quietly(*command: Path | str) -> None:
    step = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if step.returncode:
        sys.exit(f"{step.stdout}Cannot build braze's Python package. `make bench PEERS=none` does without it.")


def build_package(build: Path, python: Path) -> Path:
    """Returns the folder to put in PYTHONPATH."""
    objects, site = build / "bench" / "module", build / "bench" / "site"
    print(f"Building braze's Python package for {python}", file=sys.stderr)
    run_quietly("cmake", "-S", ROOT, "-B", objects, *SETTINGS, f"-DPython_EXECUTABLE={python}")
    run_quietly("cmake", "--build", objects, "--parallel", str(len(os.sched_getaffinity(0))))
    shutil.rmtree(site, ignore_errors=True)
    sources = ROOT / "bindings" / "python" / "braze"
    shutil.copytree(sources, site / "braze", ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    run_quietly("cmake", "--install", objects, "--prefix", site)
    run_quietly(python, "-m", "compileall", site)  # As pip does.
    return site
