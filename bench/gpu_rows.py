"""What is timed on a GPU, and each row's target."""

import math
from dataclasses import replace

from rows import BRAZE_PYTHON, PythonTarget, Row

GPU_PEERS = ("jax", "torch")
MEMORY_TARGET = 0.8  # Of the card's nominal speed.
TRAIN = "train"

# Each goes before a formula to make a kernel that no cache has met. To braze, a new shape or constant would not be one.
VARIANTS = ("abs", "square", "negative")

# A way is ranked only if its name starts with "compiled". gpu_training.py explains these.
TRAINING_WAYS = {
    BRAZE_PYTHON: ("compiled",),
    "jax": ("compiled", "tf32"),
    "torch": ("compiled", "compiled-trees", "compiled-graph"),
}

LAYERS = {"gelu": ("GELU", "gelu"), "softmax": ("Softmax", "softmax"), "norm": ("Layer norm", "layer_norm")}


def race(name: str, title: str, mode: str, function: str, shape: tuple[int, ...], least: float, rounds: int) -> Row:
    targets = (PythonTarget(GPU_PEERS, least),)
    return Row(name, title, mode, function, shape, rounds=rounds, compilers_only=True, python_targets=targets)


def memory_row(name: str, title: str, function: str, columns: int, dtype: str = "float32") -> Row:
    """Each matrix takes 512 MB, so that launching and waiting are a few hundredths of the time."""
    shape = ((1 << 29) // item_size(dtype) // columns, columns)
    tolerance = 1e-4 if dtype == "float32" else 2e-2
    title = f"{title}, {shape[0]} by {columns}"
    return Row(f"large-{name}", title, "memory", f"{function}:{dtype}", shape, rounds=3, tolerance=tolerance)


def item_size(dtype: str) -> int:
    return {"float32": 4, "bfloat16": 2}[dtype]


def formula_of(row: Row) -> tuple[str, str]:
    """Its name and type."""
    name, _, dtype = row.function.partition(":")
    return name, dtype or "float32"


def input_shapes(row: Row) -> list[tuple[int, ...]]:
    name, _ = formula_of(row)
    return [row.shape] * (3 if name == "sum" else 1) + [row.shape[1:]] * (2 if name == "layer_norm" else 0)


def bytes_moved(row: Row) -> int:
    """Each input once, and the output."""
    return sum(map(math.prod, [*input_shapes(row), row.shape])) * item_size(formula_of(row)[1])


COPY = replace(memory_row("copy", "Copy", "copy", 1024), skipped=(BRAZE_PYTHON, "jax"))

GPU_ROWS = [
    *(
        race(f"first-{name}", f"First call, {title}", "first", function, (1024, 1024), 5, len(VARIANTS))
        for name, (title, function) in LAYERS.items()
    ),
    race("first-train", "First training step", "first", TRAIN, (), 5, 1),
    *(
        race(f"cached-{name}", f"Cached call, {title}", "steady", function, (8, 64), 1, 5)
        for name, (title, function) in LAYERS.items()
    ),
    COPY,
    memory_row("sum", "a + b + c", "sum", 1024),
    *(memory_row(name, title, function, 1024) for name, (title, function) in LAYERS.items()),
    *(memory_row(f"{name}-wide", *LAYERS[name], 4096) for name in ("softmax", "norm")),
    memory_row("gelu-bf16", "bf16 GELU", "gelu", 1024, "bfloat16"),
    race("train-step", "The demo's training step", "steady", TRAIN, (), 0.8, 7),
]
