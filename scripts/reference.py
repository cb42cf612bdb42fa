"""Writes the Python reference in docs/reference/ from the package's signatures and docstrings.

`make reference` builds the package and runs this. With braze already built, `python scripts/reference.py` is enough.
It refuses to write anything if a public function has no docstring, or a top-level name is in no section of `PAGES`.
"""

import __future__

import enum
import functools
import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import braze

FOLDER = Path(__file__).parents[1] / "docs/reference"
WIDTH = 120
NOTICE = "<!-- Generated from the docstrings by `make reference`. Do not edit. -->"

INTRODUCTION = """\
# Python reference

Names are relative to the package: after `import braze as mx`, `sum` is `mx.sum` and `random.normal` is
`mx.random.normal`. `help(mx.sum)` shows the same text. [Python](../python.md) explains indexing, type promotion and
exceptions.

Ops are lazy: they return at once, and compute when the result is evaluated. Element-wise ops broadcast their operands,
as in NumPy. A negative axis counts from the end. The *extent* of an axis is its length.

| In a signature | Means |
|---|---|
| `Operand` | An array, a number, or an object that exports a buffer or DLPack, such as a NumPy array |
| `ArrayInput` | An `Operand`, or nested lists or tuples of them |
| `Scalar` | An integer or a float |
| `Ints` | An integer, or a sequence of integers |
| `stream: StreamOrDevice` | Where the op runs: a stream, a device such as `mx.cpu`, or None for the default device |
| `File`, `Path` | A `Path` is a string or a path object. A `File` is a `Path` or a binary file object. |

A *tree* is an array, or lists, tuples and dicts that hold arrays at any depth."""


@dataclass(frozen=True)
class Section:
    """Lists its names in the given order. A submodule stands for all its public names."""

    title: str
    names: str
    note: str = ""


@dataclass(frozen=True)
class Page:
    file: str
    title: str
    sections: tuple[Section, ...]


def page(file: str, title: str, *sections: Section) -> Page:
    return Page(f"{file}.md", title, sections)


def module_page(name: str, title: str) -> Page:
    return page(name, title, Section("", name))


# A function that has several names is listed under its own, and its entry gives the others.
PAGES = (
    page(
        "array",
        "Arrays and dtypes",
        Section(
            "The array class",
            "array ArrayAt ArrayIterator ArrayLike",
            "Arrays support Python's arithmetic, bitwise and comparison operators, `@`, `len`, iteration, pickling and "
            "[indexing](../python.md#indexing). They can share their memory with "
            "[NumPy](../python.md#sharing-with-numpy-and-pytorch).",
        ),
        Section(
            "Dtypes",
            """bool_ uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64
            Dtype result_type can_cast finfo iinfo""",
            "These are the instances of `Dtype`.",
        ),
        Section(
            "Categories of dtypes",
            """generic number integer signedinteger unsignedinteger inexact floating complexfloating
            DtypeCategory issubdtype isdtype""",
            "These are the members of `DtypeCategory`.",
        ),
        Section("Constants", "e euler_gamma pi inf nan newaxis", "The constants have NumPy's meanings."),
        Section("Printing", "set_printoptions get_printoptions printoptions PrintOptions"),
        Section(
            "Versions",
            "__version__ __array_api_version__ __array_namespace_info__",
            "These are the versions of MLX and of the array API standard whose interfaces braze has.",
        ),
    ),
    page(
        "shapes",
        "Creating and rearranging arrays",
        Section(
            "Creating",
            """asarray from_dlpack zeros zeros_like ones ones_like full full_like arange linspace meshgrid eye identity
            tri bartlett blackman hamming hanning""",
        ),
        Section("Converting", "astype view contiguous"),
        Section(
            "Shapes and axes",
            """reshape flatten unflatten squeeze expand_dims atleast_1d atleast_2d atleast_3d transpose matrix_transpose
            swapaxes moveaxis broadcast_to broadcast_arrays broadcast_shapes as_strided""",
        ),
        Section("Joining, splitting and repeating", "concatenate stack split unstack repeat tile pad roll flip"),
        Section(
            "Indexing", "take take_along_axis put_along_axis slice slice_update where nonzero diag diagonal tril triu"
        ),
    ),
    page(
        "elementwise",
        "Element-wise ops",
        Section(
            "Arithmetic",
            """add subtract multiply divide floor_divide remainder divmod power square sqrt rsqrt reciprocal negative
            positive abs sign maximum minimum clip""",
        ),
        Section("Rounding", "floor ceil trunc round"),
        Section("Exponentials and logarithms", "exp expm1 log log1p log2 log10 logaddexp sigmoid"),
        Section(
            "Trigonometric and hyperbolic functions",
            "sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh degrees radians",
        ),
        Section("Special functions", "erf erfc erfinv lgamma digamma"),
        Section("Complex numbers", "real imag conj conjugate"),
        Section("Comparisons", "equal not_equal less less_equal greater greater_equal isclose allclose array_equal"),
        Section("NaN and infinity", "isnan isinf isposinf isneginf isfinite nan_to_num"),
        Section(
            "Logic and bits",
            """logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_invert
            left_shift right_shift""",
        ),
    ),
    page(
        "reductions",
        "Reductions and sorting",
        Section(
            "Reductions",
            "sum prod mean median var std min max minmax argmin argmax all any count_nonzero logsumexp softmax trace",
            "With `keepdims`, each reduced axis stays in the result, with length 1.",
        ),
        Section(
            "Cumulative ops",
            "cumsum cumprod cummin cummax logcumsumexp diff",
            "`reverse` accumulates from the end. With `inclusive=False`, each result leaves out its own element.",
        ),
        Section("Sorting and searching", "sort argsort partition argpartition topk searchsorted unique"),
    ),
    page(
        "products",
        "Products, convolutions and quantization",
        Section(
            "Matrix products",
            """matmul addmm inner outer vecdot tensordot kron einsum einsum_path gather_mm block_masked_mm segmented_mm
            hadamard_transform""",
        ),
        Section(
            "Convolutions",
            "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d conv_general convolve",
            "Channels are the last axis. `padding` adds zeros at both ends of each spatial axis.",
        ),
        Section(
            "Quantization",
            """quantize dequantize quantized_matmul gather_qmm qqmm gather_qqmm to_fp8 from_fp8 get_activations
            set_activations""",
            "[Quantization](../quantization.md) describes each `mode`, and its default `group_size` and `bits`.",
        ),
    ),
    page(
        "transforms",
        "Evaluation and transforms",
        Section("Evaluation", "eval async_eval synchronize depends"),
        Section("Derivatives", "grad value_and_grad jvp vjp stop_gradient checkpoint custom_function"),
        Section(
            "Batching and compiling",
            "vmap compile disable_compile enable_compile",
            "[Compile](../compile.md) describes tracing and the cache.",
        ),
        Section("Control flow", "cond while_loop scan", "[Control flow](../control-flow.md) has examples and rules."),
    ),
    page(
        "files",
        "Files and export",
        Section(
            "Saving arrays",
            "load save savez savez_compressed save_safetensors save_gguf",
            "[Files](../files.md) describes the formats.",
        ),
        Section(
            "Exporting functions",
            "export_function import_function exporter FunctionExporter export_to_dot",
            "[Export](../export.md) describes what is stored.",
        ),
    ),
    module_page("random", "Random numbers"),
    module_page("linalg", "Linear algebra"),
    module_page("fft", "Fourier transforms"),
    module_page("fast", "Layers"),
    module_page("distributed", "Distributed computing"),
    page(
        "system",
        "Devices, memory and settings",
        Section("Running MLX programs", "install"),
        Section(
            "Devices",
            "cpu gpu DeviceType Device default_device set_default_device is_available device_count device_info",
            "These are the members of `DeviceType`.",
        ),
        Section(
            "Streams",
            """stream StreamContext Stream default_stream set_default_stream new_stream new_thread_unsafe_stream
            ThreadLocalStream new_thread_local_stream clear_streams""",
        ),
        Section(
            "Memory",
            """get_active_memory get_peak_memory reset_peak_memory get_array_buffer_size get_cache_memory
            set_cache_limit clear_cache get_memory_limit set_memory_limit set_wired_limit""",
            "The cache is the [pool of freed buffers](../settings.md#memory).",
        ),
        Section("Threads and counters", "get_threads set_threads stats"),
        Section("The cuda module", "cuda"),
        Section("The metal module", "metal"),
        Section("The config module", "config"),
    ),
)

# Only the package calls their constructors.
OPAQUE_CLASSES = (braze.FunctionExporter, braze.distributed.Group)


class UndocumentedError(Exception):
    """The reference would be incomplete."""


# ---- Names ----


def resolve(name: str) -> Any:  # noqa: ANN401
    return functools.reduce(getattr, name.split("."), braze)


def public_names(module: ModuleType) -> list[str]:
    """Relative to the package. Leaves out what a module defines only for its own annotations."""
    prefix = f"{module.__name__}.".removeprefix("braze.")
    return [
        prefix + name
        for name, value in sorted(vars(module).items())
        if not name.startswith("_") and name != "TYPE_CHECKING" and value is not __future__.annotations
    ]


def is_constant(value: object) -> bool:
    """Whether it cannot have a docstring of its own."""
    return value is None or isinstance(value, float | str | enum.Enum | braze.Dtype)


def own_name(name: str) -> str:
    """For an alias, the name under which its function was defined. Any other name is its own."""
    value = resolve(name)
    if not inspect.isroutine(value):
        return name
    submodule = re.fullmatch(r"braze\.([a-z]\w*)", value.__module__)
    return f"{submodule[1]}.{value.__name__}" if submodule else value.__name__


@functools.cache
def aliases() -> dict[str, list[str]]:
    """The other names of each function that has several."""
    names = public_names(braze)
    names += [inner for name in names if inspect.ismodule(module := resolve(name)) for inner in public_names(module)]
    found: dict[str, list[str]] = {}
    for name in names:
        if own_name(name) != name:
            found.setdefault(own_name(name), []).append(name)
    return found


def names_in(section: Section) -> Iterator[str]:
    for name in section.names.split():
        value = resolve(name)
        yield from (n for n in (public_names(value) if inspect.ismodule(value) else [name]) if own_name(n) == n)


def check_every_name_is_listed() -> None:
    listed = {name for page in PAGES for section in page.sections for name in section.names.split()}
    if missing := [name for name in public_names(braze) if name not in listed and own_name(name) == name]:
        raise UndocumentedError(f"add {', '.join(missing)} to PAGES in scripts/reference.py")


# ---- Entries ----


def wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)


def docstring(name: str, value: object) -> str:
    text = inspect.cleandoc(value.__doc__ or "")
    if not text:
        raise UndocumentedError(f"{name} has no docstring")
    return "\n\n".join(wrap(" ".join(paragraph.split())) for paragraph in text.split("\n\n"))


class Verbatim(str):
    """Appears in a signature without quotes."""

    def __repr__(self) -> str:
        return str(self)


def signature(name: str, function: Callable[..., object], *, is_method: bool = False, is_class: bool = False) -> str:
    """As a block of code. Annotations appear as they were written."""

    def shown(annotation: object) -> object:
        return Verbatim(annotation) if isinstance(annotation, str) else annotation

    declared = inspect.signature(function)
    parameters = [p.replace(annotation=shown(p.annotation)) for p in declared.parameters.values()][is_method:]
    result = declared.empty if is_class else shown(declared.return_annotation)
    text = name + re.sub(r"mlx\.core\.|braze\.\w+\.", "", str(inspect.Signature(parameters, return_annotation=result)))
    # Only the spaces between parameters may become line breaks.
    unbreakable = re.sub(r"(?<!,) | (?![*/]|\w+[:=])", "\0", text)
    return "```python\n" + wrap(unbreakable, "    ").replace("\0", " ") + "\n```"


def heading(name: str) -> str:
    """The word "class" keeps the anchors of `Stream` and `stream` apart."""
    return f"class `{name}`" if inspect.isclass(resolve(name)) else f"`{name}`"


def anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


@functools.cache
def links() -> dict[str, str]:
    """For each name that a section lists, the address of its entry or, for a constant, of its section."""
    return {
        name: f"{page.file}#{anchor(section.title if is_constant(resolve(name)) else heading(name))}"
        for page in PAGES
        for section in page.sections
        for name in names_in(section)
    }


def link(name: str) -> str:
    return f"[`{name}`]({links()[own_name(name)]})"


def is_shared_method(method: Callable[..., object]) -> bool:
    """Whether a method is a top-level function, whose first argument is the array."""
    return "self" not in inspect.signature(method).parameters


def property_line(name: str, member: object) -> str:
    """The docstring of a property that is written in C starts with its type."""
    kind, _, text = docstring(name, member).rpartition(": ")
    return wrap(f"- `{name}`{f' (`{kind}`)' if kind else ''}: {text}", "  ")


def class_blocks(name: str, cls: type, level: str) -> Iterator[str]:
    yield docstring(name, cls)
    if issubclass(cls, enum.Enum):
        yield wrap("Members: " + ", ".join(f"`{member.name}`" for member in cls) + ".")
        return
    if (constructor := vars(cls).get("__init__")) and cls not in OPAQUE_CLASSES:
        yield signature(name, constructor, is_method=True, is_class=True)
        if constructor.__doc__:
            yield docstring(name, constructor)

    members = {f"{name}.{member}": getattr(cls, member) for member in dir(cls) if not member.startswith("_")}
    methods = {full: member for full, member in members.items() if callable(member)}
    if properties := [property_line(full, member) for full, member in members.items() if full not in methods]:
        yield "\n".join(properties)
    if shared := [link(method.__name__) for method in methods.values() if is_shared_method(method)]:
        yield wrap(f"These functions are also methods, so `a.sum()` is `mx.sum(a)`: {', '.join(shared)}.")
    for full, method in methods.items():
        if not is_shared_method(method):
            yield from (f"{level}# `{full}`", signature(full, method, is_method=True), docstring(full, method))


def entry_blocks(name: str, level: str) -> Iterator[str]:
    value = resolve(name)
    yield f"{level} {heading(name)}"
    if inspect.isclass(value):
        yield from class_blocks(name, value, level)
        return
    if callable(value):
        yield signature(name, value)
    yield docstring(name, value)
    if name in aliases():
        yield f"Also named {' and '.join(f'`{alias}`' for alias in aliases()[name])}."


def constant_text(name: str) -> str:
    value = resolve(name)
    return f"`{name}`" if isinstance(value, enum.Enum | braze.Dtype) else f"`{name} = {value!r}`"


# ---- Pages ----


def section_blocks(section: Section) -> Iterator[str]:
    names = list(names_in(section))
    if section.title:
        yield f"## {section.title}"
    yield from (docstring(n, module) for n in section.names.split() if inspect.ismodule(module := resolve(n)))
    if constants := [constant_text(name) for name in names if is_constant(resolve(name))]:
        yield wrap(", ".join(constants))
    if section.note:
        yield wrap(section.note)
    for name in names:
        if not is_constant(resolve(name)):
            yield from entry_blocks(name, "###" if section.title else "##")


def page_blocks(page: Page) -> Iterator[str]:
    yield f"# {page.title}"
    yield "Part of the [Python reference](README.md), which has the index and the conventions."
    for section in page.sections:
        yield from section_blocks(section)


def index_blocks() -> Iterator[str]:
    yield INTRODUCTION
    for page in PAGES:
        yield f"## [{page.title}]({page.file})"
        for section in page.sections:
            names = [each for name in names_in(section) for each in (name, *aliases().get(name, []))]
            yield wrap((f"**{section.title}:** " if section.title else "") + ", ".join(map(link, names)))


def pages() -> dict[str, str]:
    """The text that each file of the reference should have."""
    check_every_name_is_listed()
    blocks = {"README.md": index_blocks()} | {page.file: page_blocks(page) for page in PAGES}
    return {file: "\n\n".join([NOTICE, *parts]) + "\n" for file, parts in blocks.items()}


def main() -> None:
    try:
        texts = pages()
    except UndocumentedError as error:
        sys.exit(f"The reference is unchanged: {error}.")
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.md"):
        old.unlink()
    for file, text in texts.items():
        (FOLDER / file).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
