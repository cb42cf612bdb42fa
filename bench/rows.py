"""What is timed, and each row's target."""

import random
from dataclasses import dataclass

BRAZE_C = "braze"
BRAZE_PYTHON = "braze-py"
PEERS = ("mlx", "jax", "torch")


@dataclass(frozen=True)
class PythonTarget:
    rivals: tuple[str, ...]
    least: float  # The least that the best rival's time over braze's, through Python, may be.


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    mode: str
    function: str
    shape: tuple[int, ...]
    target: float | None = None  # The least that the best peer's time over braze's, from C, may be.
    rounds: int = 9
    compilers_only: bool = False  # The row is about a compiler's overhead, so eager peers are shown but not ranked.
    eager_target: float | None = None  # The least that braze's compiled time over its uncompiled time may be.
    python_targets: tuple[PythonTarget, ...] = ()
    python_only: bool = False

    def request(self, round_number: int) -> str:
        function = new_chain(round_number) if self.function == "chain" else self.function
        return f"prepare {self.mode} {function} {' '.join(map(str, self.shape))}"


def new_chain(seed: int) -> str:
    """40 element ops in an order of their own, so that no cache has met them. work.c explains the letters."""
    steps = list("asmxtg" * 6 + "asma")
    random.Random(seed).shuffle(steps)
    return "chain:" + "".join(steps)


def layer_rows(name: str, title: str, function: str) -> list[Row]:
    return [
        Row(f"{name}-cache", f"{title}, 1 MB", "steady", function, (256, 1024), 1),
        Row(f"{name}-64mb", f"{title}, 64 MB", "steady", function, (16384, 1024), 1, eager_target=1 / 1.1),
    ]


def routine_row(name: str, title: str, function: str, shape: tuple[int, ...], *more: PythonTarget) -> Row:
    targets = (PythonTarget(("mlx",), 1), *more)
    return Row(name, title, "steady", function, shape, rounds=5, python_targets=targets, python_only=True)


def convolution_row(name: str, title: str, function: str, shape: tuple[int, ...]) -> Row:
    """The function ends in the layer's outputs, kernel, stride and groups, and the shape is that of NHWC images."""
    return routine_row(f"conv-{name}", title, function, shape, PythonTarget(("torch",), 0.7))


ROWS = [
    Row("first", "First call, 40 ops", "first", "chain", (32, 32), 100, rounds=5, compilers_only=True),
    Row(
        "tiny",
        "Cached a + b + c",
        "steady",
        "sum",
        (1, 4),
        5,
        compilers_only=True,
        python_targets=(PythonTarget(PEERS, 3),),
    ),
    Row("growing", "Layer norm, 3 to 52 rows", "growing", "layer_norm", (52, 64), 10, rounds=7, compilers_only=True),
    Row("grown", "  after an earlier change", "grown", "layer_norm", (52, 64), None, rounds=3, compilers_only=True),
    *layer_rows("gelu", "GELU", "gelu"),
    *layer_rows("softmax", "Softmax", "softmax"),
    *layer_rows("norm", "Layer norm", "layer_norm"),
    Row("matmul", "Matmul, 1024 cubed", "steady", "matmul", (1024, 1024), 0.85),
    Row("import", "Import", "import", "", (), python_targets=(PythonTarget(("numpy",), 1),), python_only=True),
    convolution_row("3x3", "Conv 3x3, 64 to 64", "conv:64,3,1,1", (8, 28, 28, 64)),
    convolution_row("gradients", "Conv 3x3, both gradients", "conv_vjp:64,3,1,1", (8, 28, 28, 64)),
    convolution_row("stem", "Conv 7x7 by 2, 3 to 64", "conv:64,7,2,1", (2, 224, 224, 3)),
    convolution_row("depthwise", "Conv 3x3, depthwise", "conv:128,3,1,128", (8, 56, 56, 128)),
    routine_row("sort-line", "Sort, 2^20", "sort", (1 << 20,)),
    routine_row("sort-rows", "Sort, 1024 of 1024", "sort", (1024, 1024)),
    routine_row("argsort-line", "Argsort, 2^20", "argsort", (1 << 20,)),
    routine_row("argsort-rows", "Argsort, 1024 of 1024", "argsort", (1024, 1024)),
    routine_row("fft-4096", "FFT, 256 of 4096", "fft", (256, 4096)),
    routine_row("fft-prime", "FFT, 64 of 4099", "fft", (64, 4099)),
    routine_row("fft-2d", "Real FFT, 1024 by 1024", "rfft2", (1024, 1024)),
]
