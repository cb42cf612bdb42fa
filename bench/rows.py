"""What is timed, and each row's target."""

import random
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    mode: str
    function: str
    shape: tuple[int, int]
    target: float | None  # The least that the best peer's time over braze's may be.
    rounds: int = 9
    compilers_only: bool = False  # The row is about a compiler's overhead, so eager peers are shown but not ranked.
    eager_target: float | None = None  # The least that braze's compiled time over its uncompiled time may be.

    def request(self, round_number: int) -> str:
        function = new_chain(round_number) if self.function == "chain" else self.function
        return f"prepare {self.mode} {function} {self.shape[0]} {self.shape[1]}"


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


ROWS = [
    Row("first", "First call, 40 ops", "first", "chain", (32, 32), 100, rounds=5, compilers_only=True),
    Row("tiny", "Cached a + b + c", "steady", "sum", (1, 4), 5, compilers_only=True),
    Row("growing", "Layer norm, 3 to 52 rows", "growing", "layer_norm", (52, 64), 10, rounds=7, compilers_only=True),
    Row("grown", "  after an earlier change", "grown", "layer_norm", (52, 64), None, rounds=3, compilers_only=True),
    *layer_rows("gelu", "GELU", "gelu"),
    *layer_rows("softmax", "Softmax", "softmax"),
    *layer_rows("norm", "Layer norm", "layer_norm"),
    Row("matmul", "Matmul, 1024 cubed", "steady", "matmul", (1024, 1024), 0.85),
]
