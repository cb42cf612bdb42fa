"""Usage: entry_points.py COMPILER INCLUDE OUTPUT

Describes each function of the public headers, and how to call it, for tests/arguments/arguments.h.
"""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

HEADERS = '#include "mlx/c/mlx.h"\n#include "braze/braze.h"\n'
FUNCTION = re.compile(r"(?!typedef)([\w *]+?)\b((?:_?mlx|braze)_\w+)\((.*)\)")
CALLBACK = re.compile(r"(.*)\(\*(\w+)\)\((.*)\)")
COUNT = re.compile(r"\w+_num|size|dim")


class Parameter(NamedTuple):
    declared: str
    name: str
    kind: str
    is_list: bool = False


def kind_of(declared: str) -> str:
    """Const matters only in `const char *`, which is text."""
    return re.sub(r"const | ", "", declared.replace("const char *", "text"))


def parse_parameter(text: str) -> Parameter:
    if callback := CALLBACK.fullmatch(text):
        result, name, inner = callback.groups()
        kinds = ",".join(parameter.kind for parameter in parse_parameters(inner))
        return Parameter(f"{result}(*)({inner})", name, f"{kind_of(result)}({kinds})")
    declared, name = re.fullmatch(r"(.*?)(\w+)", text).groups()
    return Parameter(declared, name, kind_of(declared))


def parse_parameters(text: str) -> list[Parameter]:
    """A pointer and the count after it are one parameter, a list."""
    found = []
    for part in map(str.strip, re.findall(r"(?:\([^)]*\)|[^,])+", text)):
        if part in ("void", "..."):
            continue
        parameter = parse_parameter(part)
        if found and found[-1].kind.endswith("*") and COUNT.fullmatch(parameter.name):
            found[-1] = found[-1]._replace(kind=found[-1].kind[:-1] + "[]", is_list=True)
        else:
            found.append(parameter)
    return found


def describe(result: str, name: str, parameters: list[Parameter]) -> tuple[str, str]:
    """The function that makes the call, and its row in the table."""
    arguments = [f"AS({p.declared}, v[{i}])" + f", v[{i}].count" * p.is_list for i, p in enumerate(parameters)]
    store = "" if kind_of(result) == "void" else f"AS({result}, *result) = "
    listed = ", ".join(f'{{"{p.name}", "{p.kind}"}}' for p in parameters) or "{0}"
    return (
        f"static void call_{name}(Value *v, Value *result) {{ {store}{name}({', '.join(arguments)}); }}\n",
        f'  {{"{name}", "{kind_of(result)}", call_{name}, {len(parameters)}, {{{listed}}}}},\n',
    )


def main(compiler: str, include: str, output: str) -> None:
    source = subprocess.check_output([compiler, "-E", "-P", "-I", include, "-x", "c", "-"], input=HEADERS, text=True)
    declarations = [FUNCTION.fullmatch(" ".join(text.split())) for text in source.split(";")]
    calls, rows = zip(*(describe(d[1], d[2], parse_parameters(d[3])) for d in declarations if d), strict=True)
    table = f"const Entry entries[] = {{\n{''.join(rows)}  {{0}}}};\n"
    Path(output).write_text(f'#include "arguments.h"\n{"".join(calls)}{table}')


if __name__ == "__main__":
    main(*sys.argv[1:])
