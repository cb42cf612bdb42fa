"""The first GPU, and NVIDIA's libraries."""

import ctypes
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

MEMORY_KILOHERTZ, BUS_BITS = 36, 37  # Of CUdevice_attribute.


@dataclass(frozen=True)
class Card:
    description: str
    memory_speed: float  # Nominal, in bytes a second. 0 if the driver does not say.


def driver_release() -> str:
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    output = subprocess.run(query, capture_output=True, text=True, check=False).stdout if shutil.which(query[0]) else ""
    return output.partition("\n")[0] or "unknown"


def peers_cublaslt() -> str:
    """The one that pip installed with them, if any."""
    return str(max(Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib/libcublasLt.so.*"), default=""))


def find_card() -> Card | None:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, version, kilohertz, bits = (ctypes.c_int() for _ in range(4))
    if cuda.cuInit(0) or cuda.cuDeviceGet(ctypes.byref(device), 0):
        return None
    name = ctypes.create_string_buffer(256)
    cuda.cuDeviceGetName(name, len(name), device)
    cuda.cuDriverGetVersion(ctypes.byref(version))
    cuda.cuDeviceGetAttribute(ctypes.byref(kilohertz), MEMORY_KILOHERTZ, device)
    cuda.cuDeviceGetAttribute(ctypes.byref(bits), BUS_BITS, device)
    speed = 2 * kilohertz.value * 1e3 * bits.value / 8  # Data moves on both edges of the clock.
    major, minor = divmod(version.value // 10, 100)
    return Card(
        f"{name.value.decode()}, driver {driver_release()} for CUDA {major}.{minor}; "
        f"memory at {kilohertz.value / 1e3:.0f} MHz on {bits.value} bits, nominally {speed / 1e9:.0f} GB/s",
        speed,
    )
