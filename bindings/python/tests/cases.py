"""What the tables of test cases share."""

DTYPES = [
    "bool_",
    *(f"{sign}int{bits}" for sign in ("u", "") for bits in (8, 16, 32, 64)),
    *("float16", "bfloat16", "float32", "float64", "complex64"),
]


def cases(table):
    """The sources in a table. Each starts at the margin, and goes on through any indented lines."""
    return [case.replace("\0", "\n") for case in table.replace("\n  ", "\0").splitlines() if case]
