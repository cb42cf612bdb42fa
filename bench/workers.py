"""Each library runs in a process of its own, which answers a request on one line with another line.

about                               a peer's version; or braze's ISA and threads, then the machine's seconds to copy
                                    64 MB, its peak FLOP/s and the bytes a second that it can read
prepare MODE FUNCTION EXTENT...     the ways in which it can compute the function; most take ROWS and COLUMNS
time WAY                            seconds a call; the C worker adds how many kernels it emitted meanwhile
save WAY FILE                       braze writes its results as float32, one after another
compare WAY FILE                    a result's greatest difference from that, over its greatest magnitude; or 1 for
                                    any difference where results must be equal

The modes are `first` (one call, never made before), `steady` (the mean of a batch of repeated calls), `growing` (the
mean of one call for each number of rows from 3 to ROWS, after an untimed call at 2) and `grown` (the same after untimed
calls at 1 and 2, so that a compiler which turns to dynamic shapes at the first change has done so already).
`compile`, in Python only, is `first` less the quickest of five more calls, which leaves out the running.
"""

import contextlib
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TextIO

from rows import BRAZE_C, BRAZE_PYTHON

HERE = Path(__file__).resolve().parent

# braze pools its large buffers. By default the peers would fault in fresh pages for every large result, which takes
# longer than computing it, so their malloc is told to keep freed memory too, in huge pages.
POOLED_MALLOC = ":".join(
    f"glibc.malloc.{setting}" for setting in ("mmap_max=0", f"trim_threshold={1 << 33}", "arena_max=1", "hugetlb=1")
)


Program = tuple[Path | str, ...]  # What follows `python`, before the name of a library.


def take_standard_output() -> TextIO:
    """For a worker's answers. The libraries and their compilers may print, and that must not pass for one."""
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    return answers


class Prepared(Protocol):
    def time(self, way: str, /) -> float: ...
    def save(self, way: str, path: str, /) -> None: ...
    def difference(self, way: str, path: str, /) -> float: ...


def answer(case: Prepared, words: list[str]) -> float | str:
    """To the requests that follow `prepare`."""
    match words:
        case ["time", way]:
            return case.time(way)
        case ["save", way, path]:
            case.save(way, path)
            return "saved"
        case ["compare", way, path]:
            return case.difference(way, path)
    sys.exit(f"did not expect {' '.join(words)!r}")


class WorkerError(SystemExit):
    """Ends the run with its message, unless it is caught."""


class Worker:
    """Stopped whenever it is not answering, so that its idle threads cannot spin on another's time."""

    def __init__(self, name: str, command: list[Path | str], scratch: Path, variables: dict[str, str]) -> None:
        self.name = name
        self.command = command
        self.scratch = scratch
        self.variables = variables
        self.process: subprocess.Popen[str] | None = None

    def start(self) -> subprocess.Popen[str]:
        return subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=self.scratch,
            env=self.variables,
            start_new_session=True,  # Its own process group, so that signals reach its compilers too.
        )

    def ask(self, request: str) -> list[str]:
        process = self.process = self.process or self.start()
        assert process.stdin
        assert process.stdout
        self.send(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(request, file=process.stdin, flush=True)
        answer = process.stdout.readline()
        if not answer or answer.startswith("MLX error"):
            self.end()
            raise WorkerError(f"{self.name} failed on '{request}'. {answer}")
        self.send(signal.SIGSTOP)
        return answer.split()

    def send(self, number: signal.Signals) -> None:
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def end(self) -> None:
        """The next request, if any, starts a new process."""
        if self.process:
            self.send(signal.SIGKILL)
            self.process.communicate()
            self.process = None


def braze_worker(build: Path, scratch: Path) -> Worker:
    return Worker(BRAZE_C, [build / "bench" / "braze-bench"], scratch, {**os.environ, "BRAZE_DEVICE": "cpu"})


def peers_interpreter(build: Path) -> Path:
    if ready := os.environ.get("BRAZE_BENCH_ENV"):
        if not Path(ready, "bin", "python").exists():
            sys.exit(f"BRAZE_BENCH_ENV names {ready}, which has no bin/python")
        return Path(ready, "bin", "python").absolute()
    if subprocess.call([HERE.parent / "scripts" / "install-peers", build / "peers"]):
        sys.exit("The peers are not installed. `make bench PEERS=none` times braze alone.")
    return build / "peers" / "bin" / "python"


@dataclass(frozen=True)
class Python:
    """The peers' interpreter, which runs braze's package too."""

    executable: Path
    package: Path  # The folder that holds braze's.
    scratch: Path
    threads: int

    def variables(self) -> dict[str, str]:
        variables = {
            **os.environ,
            "PATH": f"{self.executable.parent}{os.pathsep}{os.environ['PATH']}",  # For its g++.
            "CUDA_VISIBLE_DEVICES": "",
            "JAX_PLATFORMS": "cpu",
            # An empty home for the compilers' disk caches.
            "TMPDIR": str(self.scratch),
            "TORCHINDUCTOR_CACHE_DIR": str(self.scratch / "inductor"),
            **{f"{library}_NUM_THREADS": str(self.threads) for library in ("OMP", "MKL", "OPENBLAS")},
        }
        for handicap in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
            variables.pop(handicap, None)
        return variables

    def variables_with_braze(self) -> dict[str, str]:
        return {**self.variables(), "PYTHONPATH": str(self.package), "BRAZE_DEVICE": "cpu"}

    def peer_worker(self, name: str, stock_malloc: bool, program: Program = (HERE / "peer.py",)) -> Worker:
        variables = self.variables()
        if not stock_malloc:
            variables["GLIBC_TUNABLES"] = POOLED_MALLOC
        return Worker(name, [self.executable, *program, name], self.scratch, variables)

    def braze_worker(self, program: Program = (HERE / "peer.py",)) -> Worker:
        command: list[Path | str] = [self.executable, "-m", "braze", *program, "mlx"]
        return Worker(BRAZE_PYTHON, command, self.scratch, self.variables_with_braze())
