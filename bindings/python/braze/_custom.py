"""Functions with transform rules of their own."""

from __future__ import annotations

import functools

from ._core import _custom, _flatten, _rebuild, array, zeros_like
from ._trees import FlatCall, in_order_of, named_after, spread

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Rule = Callable[..., Any]

__all__ = ["custom_function"]


def _lone(args: tuple[object, ...]) -> object:
    return args[0] if len(args) == 1 else args


def _positional(op: str, call: FlatCall, leaves: list[Any]) -> object:
    args, kwargs = call.arguments(leaves)
    if kwargs:
        raise ValueError(f"[custom {op}] the function must be called without keyword arguments, got {list(kwargs)}")
    return _lone(args)


def _only(tree: object, kind: type) -> Any:
    """The tree with None for each leaf that is not of this type."""
    if isinstance(tree, dict):
        return {key: _only(child, kind) for key, child in tree.items()}
    if isinstance(tree, list | tuple):
        return getattr(tree, "_make", type(tree))(_only(child, kind) for child in tree)
    return tree if isinstance(tree, kind) else None


class _Axis(int):
    """Tells an axis from an integer argument."""


def _apply_vjp(
    rule: Rule, call: FlatCall, primals: list[array], cotangents: list[array], outputs: list[array]
) -> object:
    args, kwargs = call.arguments(primals)
    answer = rule(_lone(args), call.result(cotangents), call.result(outputs), **kwargs)
    gradients = _flatten(in_order_of(args if len(_flatten(answer)) == len(_flatten(args)) else (*args, kwargs), answer))
    if len(gradients) == len(_flatten(args)):
        gradients += [zeros_like(a) for a in _flatten(kwargs)]
    return gradients


def _apply_jvp(
    rule: Rule, call: FlatCall, primals: list[array], tangents: list[array], places: tuple[int, ...]
) -> object:
    given = dict(zip(places, tangents, strict=True))
    spaced = _positional("jvp", call, [given.get(i) for i in range(len(primals))])
    return call.in_result_order(rule(_positional("jvp", call, primals), _only(spaced, array)))


def _apply_vmap(rule: Rule, call: FlatCall, inputs: list[array], axes: tuple[int, ...]) -> object:
    spaced = _positional("vmap", call, [None if axis < 0 else _Axis(axis) for axis in axes])
    answer = rule(_positional("vmap", call, inputs), _only(spaced, _Axis))
    if not isinstance(answer, tuple) or len(answer) != 2:
        raise ValueError(f"[custom vmap] the rule must return the outputs and their axes, got {type(answer).__name__}")
    outputs, out_axes = answer
    pairs: list[Any] = [pair for pair in spread("custom vmap", out_axes, outputs) if isinstance(pair[1], array)]
    copies = [a.__copy__() for _, a in pairs]  # One array may stand in two places, with two axes.
    axis_of = {
        id(a): -1 if axis is None else axis + a.ndim if axis < 0 else axis
        for (axis, _), a in zip(pairs, copies, strict=True)
    }
    ordered = _flatten(call.in_result_order(_rebuild(outputs, copies)))
    return ordered, [axis_of[id(a)] for a in ordered]


class custom_function:  # noqa: N801
    """A decorator that lets a function have its own vjp, jvp and vmap rules.

    Register a rule by decorating it with `@f.vjp`, `@f.jvp` or `@f.vmap`. A transform that has no rule works on the
    function's ops, as usual. A rule receives the positional arguments as a tuple, or the argument itself if there is
    only one. Arrays that the function captures get their derivatives from its ops.
    """

    def __init__(self, f: Callable[..., Any]) -> None:
        self._fun = f
        self._rules: dict[Rule, Rule] = {}
        named_after(f, self)

    def vjp(self, f: Rule) -> custom_function:
        """Set the reverse-mode rule, `f(primals, cotangents, outputs, **kwargs)`.

        The rule returns a gradient for each array in `primals`.
        """
        self._rules[_apply_vjp] = f
        return self

    def jvp(self, f: Rule) -> custom_function:
        """Set the forward-mode rule, `f(primals, tangents)`.

        The rule returns the tangents of the outputs. A primal that has no tangent has None in `tangents`.
        """
        self._rules[_apply_jvp] = f
        return self

    def vmap(self, f: Rule) -> custom_function:
        """Set the batching rule, `f(inputs, axes)`.

        The rule returns the outputs and their batch axes. The axis of an array that is not batched is None.
        """
        self._rules[_apply_vmap] = f
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._rules:
            return self._fun(*args, **kwargs)
        call = FlatCall(self._fun, args, kwargs)
        vjp, jvp, vmap = (
            functools.partial(apply, self._rules[apply], call) if apply in self._rules else None
            for apply in (_apply_vjp, _apply_jvp, _apply_vmap)
        )
        return call.result(_custom(call, _flatten((args, kwargs)), vjp, jvp, vmap))
