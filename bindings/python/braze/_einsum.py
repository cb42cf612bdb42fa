"""An account of what an einsum costs."""

from __future__ import annotations

import itertools
import math

from ._core import array, einsum

_SCRATCH_LABELS = 0x100  # Letters for the axes of an ellipsis start here.


def _terms(subscripts: str, operands: tuple[array, ...]) -> tuple[list[str], set[str]]:
    """The labels of each operand's axes, and those of the result."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms, batch = [], ""
    for term, operand in zip(inputs.split(","), operands, strict=True):
        count = operand.ndim - len(term.replace("...", ""))
        spanned = "".join(chr(_SCRATCH_LABELS + i) for i in reversed(range(count)))
        terms.append(term.replace("...", spanned))
        batch += spanned
    if arrow:
        return terms, set(output.replace("...", batch))
    return terms, {label for label in inputs if label.isalpha() and inputs.count(label) == 1} | set(batch)


def einsum_path(subscripts: str, *operands: array) -> tuple[list[tuple[int, ...]], str]:
    """A cheap order for an einsum, found greedily, and a report on its cost. `einsum` searches for its own.

    Each step names the operands to multiply. They leave the list, and their product joins its end.
    """
    einsum(subscripts, *operands)  # For its checks. Nothing is computed.
    terms, wanted = _terms(subscripts, operands)
    extents: dict[str, int] = {}
    for term, operand in zip(terms, operands, strict=True):
        extents |= {label: n for label, n in zip(term, operand.shape, strict=True) if extents.get(label, 1) == 1}
    pending = [set(term) for term in terms]

    def labels(step: tuple[int, ...]) -> set[str]:
        return set().union(*(pending[i] for i in step))

    def volume(chosen: set[str]) -> int:
        return math.prod(extents[label] for label in chosen)

    path: list[tuple[int, ...]] = []
    work = []
    while len(pending) > 1 or not path:
        step = min(itertools.combinations(range(len(pending)), min(2, len(pending))), key=lambda s: volume(labels(s)))
        path.append(step)
        work.append(labels(step))
        pending = [term for i, term in enumerate(pending) if i not in step]
        pending.append(work[-1] & wanted.union(*pending))
    report = (
        f"{subscripts}\n"
        f"All at once: {len(extents)} loops, {volume(set(extents))} terms\n"
        f"In this order: at most {max(map(len, work))} loops, {sum(map(volume, work))} terms\n"
    )
    return path, report
