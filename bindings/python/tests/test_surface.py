"""braze has every name of the wheel, with its parameters and their defaults, and every name that it ever offered."""

import ast
import inspect

import pytest

import braze as mx
import names
from surface import members, ops

# They take GPU source code, which braze refuses whatever the arguments.
GPU_KERNELS = {"fast.cuda_kernel", "fast.metal_kernel", "fast.precompiled_cuda_kernel"}

# braze's default is another way to say the same, or the parameter has none in MLX.
SAME_DEFAULTS = {("tri", "dtype"), ("grad", "argnames"), ("value_and_grad", "argnames"), ("unique", "size")}


@pytest.fixture(scope="module")
def wheel(oracle):
    return oracle.run("import surface\nsurface.declarations(mx)")


def test_nothing_offered_has_vanished():
    assert sorted(names.listed() - names.offered()) == []


def test_everything_offered_is_listed():
    assert sorted(names.offered() - names.listed()) == [], "run bindings/python/tests/names.py"


def test_every_name_is_here(wheel):
    assert sorted(wheel.keys() - members(mx).keys()) == []


def parameters(declaration):
    """The names that may come by position, in order, those that may come by keyword, and the defaults' source."""
    arguments = ast.parse(declaration.replace("ndarray[writable=False]", "ndarray") + ": ...").body[0].args
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [*zip(reversed(positional), reversed(arguments.defaults), strict=False)]
    defaults += zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    keywords = [*arguments.args, *arguments.kwonlyargs]
    sources = {parameter.arg: ast.unparse(default) for parameter, default in defaults if default}
    return *([p.arg for p in listed if p.arg != "self"] for listed in (positional, keywords)), sources


def mismatches(name, declaration, function):
    positional, keywords, defaults = parameters(declaration)
    is_method = isinstance(vars(mx).get(name.partition(".")[0]), type) or ".Group." in name
    mine = dict([*inspect.signature(function).parameters.items()][is_method:])
    in_order = [p for p in mine.values() if p.kind <= p.VAR_POSITIONAL]
    if len(in_order) < len(positional) and not any(p.kind == p.VAR_POSITIONAL for p in in_order):
        yield f"{name} takes too few positional arguments"
    for keyword in keywords:
        if keyword not in mine or mine[keyword].kind == inspect.Parameter.POSITIONAL_ONLY:
            yield f"{name} lacks the keyword {keyword}"
        elif keyword in positional and name != "arange" and list(mine).index(keyword) != positional.index(keyword):
            yield f"{name} has {keyword} in another place"
    for keyword, source in defaults.items():
        expected = eval(source, vars(mx) | {"mlx": __import__("mlx")})
        if (
            keyword in keywords
            and keyword in mine
            and (name, keyword) not in SAME_DEFAULTS
            and mine[keyword].default != expected
        ):
            yield f"{name} has {keyword}={mine[keyword].default}, not {source}"


def test_every_parameter_is_here(wheel):
    here = members(mx)
    functions = {name: texts for name, texts in wheel.items() if texts and name not in GPU_KERNELS}
    assert len(functions) > 380
    assert [m for name, texts in functions.items() for text in texts for m in mismatches(name, text, here[name])] == []


def test_every_op_has_a_docstring():
    here = members(mx)
    assert [name for name in ops() if not here[name].__doc__] == []


def test_gpu_source_is_refused():
    kernel = mx.fast.metal_kernel(name="k", input_names=["x"], output_names=["y"], source="")
    for call in (kernel, mx.fast.cuda_kernel, mx.fast.precompiled_cuda_kernel):
        with pytest.raises(RuntimeError, match="GPU source"):
            call()
