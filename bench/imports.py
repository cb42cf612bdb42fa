"""Times `import braze` beside `import numpy`."""

import subprocess

from report import Result
from rows import BRAZE_PYTHON, Row
from workers import Python

PROGRAM = "import time; start = time.perf_counter(); import {}; print(time.perf_counter() - start)"


def import_seconds(python: Python, module: str) -> float:
    command = [str(python.executable), "-c", PROGRAM.format(module)]
    return float(subprocess.check_output(command, cwd=python.scratch, env=python.variables_with_braze()))


def measure_imports(row: Row, python: Python) -> Result:
    """Each import has a process of its own, and the two take turns."""
    result = Result(row)
    modules = {BRAZE_PYTHON: "braze", "numpy": "numpy"}
    for module in modules.values():
        import_seconds(python, module)  # Brings its files into memory.
    for _ in range(row.rounds):
        for library, module in modules.items():
            result.samples[library, "import"].append(import_seconds(python, module))
    return result
