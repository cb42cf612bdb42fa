"""What is timed, and each row's target."""

import random
from dataclasses import dataclass, replace

BRAZE_C = "braze"
BRAZE_PYTHON = "braze-py"
SHORT_SCAN = "10 steps"  # As a rival: braze itself, on a scan of that length.
PEERS = ("mlx", "jax", "torch")
STEADY = "steady"  # Selects the rows that make up the geometric mean.
STEADY_MEAN_TARGET = 1.5

# In the growth rows, braze is its own rival.
FEWEST_NODES = 1000
SMALL_GRAPH = f"{FEWEST_NODES:,} nodes"
ONE_THREAD = "1 thread"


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
    in_mean: bool = False
    skipped: tuple[str, ...] = ()  # Peers that lack the function, or are far from the best and slow or inexact.
    tolerance: float = 1e-4  # Of a result's greatest magnitude.
    unit: str = "seconds"

    @property
    def is_growth(self) -> bool:
        return self.name.startswith("growth-")

    def matches(self, word: str) -> bool:
        return word in self.name or (word == STEADY and self.in_mean)

    def request(self, round_number: int) -> str:
        function = new_chain(round_number) if self.function == "chain" else self.function
        return f"prepare {self.mode} {function} {' '.join(map(str, self.shape))}"


def new_chain(seed: int, length: int = 40, kinds: str = "asmxtg") -> str:
    """Element ops in an order of their own, so that no cache has met them. work.c explains the letters."""
    steps = list((kinds * (length // len(kinds)) + "asmaa")[:length])
    random.Random(seed).shuffle(steps)
    return "chain:" + "".join(steps)


def against_all(least: float) -> tuple[PythonTarget, ...]:
    return (PythonTarget(PEERS, least),)


def python_row(name: str, title: str, function: str, shape: tuple[int, ...], least: float) -> Row:
    return Row(name, title, "steady", function, shape, rounds=7, python_targets=against_all(least), python_only=True)


def steady_row(name: str, title: str, function: str, shape: tuple[int, ...]) -> Row:
    return replace(python_row(name, title, function, shape, 1), in_mean=True)


def without_mlx(row: Row) -> Row:
    return replace(row, skipped=("mlx",))


def sized_rows(name: str, title: str, function: str) -> list[Row]:
    return [
        steady_row(f"{name}-cache", f"{title}, 1 MB", function, (256, 1024)),
        steady_row(f"{name}-64mb", f"{title}, 64 MB", function, (16384, 1024)),
    ]


def training_row(name: str, title: str, shape: tuple[int, ...]) -> Row:
    """Rounding can switch a ReLU, which moves a gradient by one example's share."""
    return replace(steady_row(f"train-{name}", f"Adam step, {title}", f"train:{name}", shape), tolerance=1e-2)


def half_rows(short: str, dtype: str, precision: int) -> list[Row]:
    """Results may round to neighbouring values, and a library may round its partial sums too."""
    one = steady_row(f"half-{short}-one", f"{dtype} matmul, 1 row", f"linear:{dtype}", (1, 2048, 2048))
    many = steady_row(f"half-{short}-128", f"{dtype} matmul, 128 rows", f"linear:{dtype}", (128, 2048, 2048))
    return [replace(row, tolerance=4 / 2**precision) for row in (one, without_mlx(many))]


def product_rows(short: str, dtype: str) -> list[Row]:
    kinds = {
        "square": ("1024 cubed", "nn", (1024, 1024, 1024)),
        "skinny": ("16 rows", "nn", (16, 2048, 2048)),
        "narrow": ("16 columns", "nn", (8192, 512, 16)),
        "batched": ("64 of 128 cubed", "nn", (64, 128, 128, 128)),
        "tn": ("a.T @ b", "tn", (768, 768, 768)),
        "nt": ("a @ b.T", "nt", (768, 768, 768)),
    }
    return [
        python_row(f"gemm-{short}-{kind}", f"{short} matmul, {title}", f"product:{dtype},{layout}", shape, 0.95)
        for kind, (title, layout, shape) in kinds.items()
    ]


def uncompiled_row(name: str, title: str, chain: str) -> Row:
    return without_mlx(python_row(name, title, f"uncompiled_{chain}", (16384, 1024), 10))


def quantized_row(bits: int) -> Row:
    row = python_row(f"quantized-{bits}", f"{bits}-bit matrix by vector", f"quantized:{bits}", (4096, 4096), 15)
    return replace(row, skipped=("jax", "torch"))


def layer_rows(name: str, title: str, function: str) -> list[Row]:
    """These run from C too."""
    small, large = (replace(row, target=1, rounds=9, python_only=False) for row in sized_rows(name, title, function))
    return [small, replace(large, eager_target=1 / 1.1)]


def routine_row(name: str, title: str, function: str, shape: tuple[int, ...], *more: PythonTarget) -> Row:
    targets = (PythonTarget(("mlx",), 1), *more)
    return Row(name, title, "steady", function, shape, rounds=5, python_targets=targets, python_only=True)


def convolution_row(name: str, title: str, function: str, shape: tuple[int, ...]) -> Row:
    """The function ends in the layer's outputs, kernel, stride and groups, and the shape is that of NHWC images."""
    return routine_row(f"conv-{name}", title, function, shape, PythonTarget(("torch",), 0.7))


def scan_row(name: str, title: str, function: str, state: tuple[int, ...], mode: str = "steady") -> Row:
    target = PythonTarget((SHORT_SCAN,), 0.9) if mode == "compile" else PythonTarget(("jax",), 1)
    shape = (10_000, *state)
    rounds = 21 if mode == "compile" else 9  # A difference of two times is noisier than either.
    return Row(f"scan-{name}", title, mode, function, shape, rounds=rounds, python_targets=(target,), python_only=True)


def graph_row(name: str, nodes: int, unit: str) -> Row:
    """Linear growth is taken to mean that a node costs at most twice what it does in the smallest graph."""
    row = Row(f"growth-{name}-{nodes // 1000}k", f"{name.title()} a node, of {nodes:,}", "graph", "graph", (nodes,))
    return replace(row, rounds=5, python_targets=(PythonTarget((SMALL_GRAPH,), 0.5),), python_only=True, unit=unit)


def peak_row(step: Row) -> Row:
    network = step.function.removeprefix("train:")
    row = replace(step, name=f"growth-peak-{network}", title=step.title.replace("Adam step", "Peak memory"))
    return replace(
        row,
        mode="memory",
        unit="bytes",
        rounds=1,
        in_mean=False,
        skipped=("mlx", "torch"),
        python_targets=(PythonTarget(("jax",), 1),),
    )


def busy_row(name: str, title: str, function: str, shape: tuple[int, ...]) -> Row:
    row = python_row(f"growth-busy-{name}", f"Busy core, {title}", function, shape, 1)
    return replace(row, rounds=15, tolerance=1e-2, python_targets=(PythonTarget((ONE_THREAD,), 1 / 1.1),))


TRAINING_ROWS = [
    training_row("mlp", "MLP", (128, 784, 512, 512)),
    without_mlx(training_row("transformer", "transformer", (8, 128, 128, 2))),
    without_mlx(training_row("cnn", "CNN", (32, 32, 3, 32, 64, 128))),
]

ROWS = [
    Row(
        "first",
        "First call, 40 ops",
        "first",
        "chain",
        (32, 32),
        100,
        rounds=5,
        compilers_only=True,
        python_targets=against_all(100),
    ),
    Row(
        "tiny",
        "Cached a + b + c",
        "steady",
        "sum",
        (1, 4),
        5,
        compilers_only=True,
        python_targets=against_all(3),
    ),
    Row(
        "growing",
        "Layer norm, 3 to 52 rows",
        "growing",
        "layer_norm",
        (52, 64),
        10,
        rounds=7,
        compilers_only=True,
        python_targets=against_all(10),
    ),
    Row("grown", "  after an earlier change", "grown", "layer_norm", (52, 64), None, rounds=3, compilers_only=True),
    *layer_rows("gelu", "GELU", "gelu"),
    *layer_rows("softmax", "Softmax", "softmax"),
    *layer_rows("norm", "Layer norm", "layer_norm"),
    *sized_rows("arithmetic", "Arithmetic", "arithmetic"),
    *sized_rows("transcendental", "Transcendentals", "transcendental"),
    steady_row("chain-250", "250 ops on 16 elements", f"long_{new_chain(0, 250)}", (16,)),
    steady_row("reduce-rows", "Row sums", "reduction:rows", (2048, 1024)),
    steady_row("reduce-columns", "Column sums", "reduction:columns", (2048, 1024)),
    without_mlx(steady_row("reduce-all", "Full sum", "reduction:all", (2048, 1024))),  # Its sum is 0.1% out.
    steady_row("softmax-grad", "Softmax gradient", "gradient:softmax", (1024, 1024)),
    steady_row("norm-grad", "Layer norm gradient", "gradient:layer_norm", (1024, 1024)),
    steady_row("broadcast", "Broadcasts", "broadcast", (1024, 1024)),
    steady_row("transposed", "A transposed input", "transposed", (1024, 1024)),
    steady_row("embedding-lookup", "Embedding lookup", "embedding:lookup", (16384, 256, 4096)),
    steady_row("embedding-grad", "Embedding gradient", "embedding:gradient", (16384, 256, 4096)),
    steady_row("logistic-f32", "Logistic gradient, float32", "logistic:float32", (1000, 32)),
    steady_row("logistic-f64", "Logistic gradient, float64", "logistic:float64", (1000, 32)),
    *TRAINING_ROWS,
    *half_rows("f16", "float16", 11),
    *half_rows("bf16", "bfloat16", 8),
    steady_row("vmap", "Per-example gradients", "per_example", (128, 64, 128, 10)),
    uncompiled_row("uncompiled", "40 uncompiled ops, 64 MB", new_chain(0)),
    uncompiled_row("uncompiled-cheap", "  of arithmetic alone", new_chain(0, kinds="asmx")),
    quantized_row(4),
    quantized_row(8),
    *product_rows("f32", "float32"),
    *product_rows("f64", "float64"),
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
    scan_row("first", "Scan of 10,000, first call", "scan:linear", (), "first"),
    scan_row("compile", "  less its running", "scan:linear", (), "compile"),
    scan_row("scalar", "Scan of 10,000, scalar", "scan:linear", ()),
    scan_row("scalar-grad", "  its gradient", "scan_grad:linear", ()),
    scan_row("vector", "Scan of 10,000, 8 wide", "scan:linear", (8,)),
    scan_row("vector-grad", "  its gradient", "scan_grad:linear", (8,)),
    scan_row("tanh", "Scan of 10,000, scalar tanh", "scan:tanh", ()),
    scan_row("tanh-grad", "  its gradient", "scan_grad:tanh", ()),
    scan_row("rnn4", "Scan of 10,000, RNN of 4", "scan:rnn", (4,)),
    scan_row("rnn4-grad", "  its gradient", "scan_grad:rnn", (4,)),
    scan_row("rnn", "Scan of 10,000, RNN of 32", "scan:rnn", (32,)),
    scan_row("rnn-grad", "  its gradient", "scan_grad:rnn", (32,)),
    scan_row("rnn128", "Scan of 10,000, RNN of 128", "scan:rnn", (128,)),
    scan_row("rnn128-grad", "  its gradient", "scan_grad:rnn", (128,)),
    *(graph_row("time", nodes, "seconds") for nodes in (10_000, 100_000)),
    *(graph_row("memory", nodes, "bytes") for nodes in (10_000, 100_000)),
    *map(peak_row, TRAINING_ROWS),
    busy_row("chain", "1 MB chain", "transcendental", (256, 1024)),
    busy_row("product", "matmul", "product:float32,nn", (512, 512, 512)),
    busy_row("step", "MLP step", TRAINING_ROWS[0].function, TRAINING_ROWS[0].shape),
]
