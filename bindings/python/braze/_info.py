"""What `python -m braze --info` prints."""

import importlib.metadata
import importlib.util
import sys
from pathlib import Path

from . import __version__
from ._core import _gpu_absence, _isa, _lapack, get_threads
from ._enable import switches
from ._streams import cpu, gpu
from ._system import device_info

PACKAGE = Path(__file__).parent


def _version(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def _core() -> str:
    """What `import mlx.core` would give, found without loading it."""
    spec = importlib.util.find_spec("mlx.core") if importlib.util.find_spec("mlx") else None
    if spec and spec.origin and Path(spec.origin).is_relative_to(PACKAGE):
        return ", enabled by ".join(["braze", *map(str, switches()[:1])])
    return f"{'not braze, but MLX' if spec and spec.origin else 'absent'}; to change that: python -m braze --enable"


def _nn() -> str:
    version = _version("mlx")
    return f"from mlx {version}" if version else f"absent; to add it: pip install mlx=={__version__}"


def _processor() -> str:
    info = device_info(cpu)
    return f"{info['device_name']} ({info['architecture']}), with {_isa()} kernels"


def _gpu() -> str:
    if reason := _gpu_absence():
        return f"none: {reason}"
    info = device_info(gpu)
    return f"{info['device_name']} ({info['architecture']}), {int(info['total_memory']) / 2**30:.1f} GiB"


def _lapack_in_use() -> str:
    try:
        return _lapack()
    except (RuntimeError, ValueError, MemoryError) as error:
        return f"none: {error}"


def info() -> str:
    """What is active, and what braze computes with. It starts the GPU's driver and loads LAPACK to find out."""
    rows = {
        "braze": f"{_version('braze') or 'not installed'}, with the interface of MLX {__version__}, in {PACKAGE}",
        "Python": f"{sys.version.split()[0]}, {sys.executable}",
        "mlx.core": _core(),
        "mlx.nn": _nn(),
        "processor": _processor(),
        "threads": str(get_threads()),
        "GPU": _gpu(),
        "LAPACK": _lapack_in_use(),
    }
    return "\n".join(f"{name:<10} {text}" for name, text in rows.items())
