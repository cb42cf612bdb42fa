"""Listing what a module like `mlx.core` offers. The oracle's process imports this too."""

import functools
import inspect
import re
import sys

SUBMODULES = ["config", "cuda", "distributed", "fast", "fft", "linalg", "metal", "random"]


def function_named(name):
    return functools.reduce(getattr, name.split("."), sys.modules["braze"])


def members(mx):
    """Each public name, with its submodule's before it, and what it stands for."""
    modules = {"": mx} | {f"{name}.": getattr(mx, name) for name in SUBMODULES}
    found = {prefix + name: getattr(m, name) for prefix, m in modules.items() for name in dir(m) if name[0] != "_"}
    # Some classes have their attributes only on instances.
    owners = {name: kind for name, kind in found.items() if isinstance(kind, type)}
    owners |= {"finfo": mx.finfo(mx.float32), "iinfo": mx.iinfo(mx.int8), "PrintOptions": mx.get_printoptions()}
    for prefix, owner in owners.items():
        found |= {f"{prefix}.{name}": getattr(owner, name, None) for name in dir(owner) if name[0] != "_"}
    return found


def ops():
    """The names of braze's functions that compute arrays. All but a few of those take a stream."""
    mx = sys.modules["braze"]
    names = ["broadcast_shapes", "depends", "einsum_path", "random.key"]
    for name, member in members(mx).items():
        if inspect.isroutine(member) and name.rpartition(".")[0] in ("", *SUBMODULES):
            names += [name] if "stream" in inspect.signature(member).parameters else []
    return [name for name in names if name not in ("load", "set_default_stream", "synchronize")]


def declarations(mx):
    """For each name of the wheel, the signatures that it declares, as text. Other things have none."""

    def text(signature, doc, defaults):
        return re.sub(r"\\=?(\d+)", lambda number: repr(defaults[int(number[1])]), signature)

    return {name: [text(*s) for s in getattr(m, "__nb_signature__", ())] for name, m in members(mx).items()}
