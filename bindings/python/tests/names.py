"""What the package offers, as lines of text. Run this to add what is new to names.txt."""

import enum
import inspect
import types
from pathlib import Path

import braze as mx
from surface import members

LIST = Path(__file__).with_name("names.txt")

# What the submodules import for their annotations, and what only some versions of Python add.
INCIDENTAL = ("TYPE_CHECKING", "annotations", "__buffer__", "__release_buffer__")


def special_members():
    found = {name: getattr(mx, name) for name in ("__version__", "__array_api_version__", "__array_namespace_info__")}
    for prefix, kind in members(mx).items():
        if isinstance(kind, type) and not issubclass(kind, enum.Enum):
            found |= {f"{prefix}.{name}": m for name, m in vars(kind).items() if name.endswith("__") and callable(m)}
    return found


def line(name, member):
    """A function has its parameters' names and kinds. Those of an operator are Python's, not ours."""
    if isinstance(member, types.WrapperDescriptorType) or not inspect.isroutine(member):
        return name
    bare = [p.replace(default=p.empty, annotation=p.empty) for p in inspect.signature(member).parameters.values()]
    return f"{name}{inspect.Signature(bare)}"


def offered():
    everything = members(mx) | special_members()
    return {line(name, member) for name, member in everything.items() if not name.endswith(INCIDENTAL)}


def listed():
    return set(LIST.read_text().splitlines())


if __name__ == "__main__":
    LIST.write_text("".join(f"{text}\n" for text in sorted(listed() | offered())))
