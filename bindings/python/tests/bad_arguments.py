"""Usage: bad_arguments.py [PATTERN], in a scratch folder.

Calls every public function and method with each odd value in each place, and uses the result. It prints what goes
wrong, other than a plain exception. test_bad_arguments.py runs it in a process of its own, which it may kill.
"""

import collections
import enum
import faulthandler
import fnmatch
import gc
import inspect
import resource
import signal
import sys
import warnings

import numpy as np

import braze as mx
from argument_samples import (
    EXCUSED,
    NOT_MADE,
    RECEIVERS,
    Hostile,
    Shrinking,
    drawn_arguments,
    matrix,
    named_arguments,
    odd_values,
)
from op_cases import CASES
from surface import members

# The spare memory leaves room for the heap of the async thread, and for a call of LAPACK.
SPARE_MEMORY, LARGEST_FILE, CPU_SECONDS, MOST_ELEMENTS = 448 << 20, 4 << 20, 5, 4096

# These come from a check that is missing, and do not name the cause.
UNCLEAR = (AssertionError, AttributeError, NameError, SystemError, ZeroDivisionError)


def use(result, depth=0):
    if result is NotImplemented:
        raise TypeError("Python would raise this")
    if isinstance(result, mx.array):
        if result.size <= MOST_ELEMENTS:
            bytes(result)
    elif isinstance(result, list | tuple) and depth < 3:
        for part in result[:8]:
            use(part, depth + 1)
    elif callable(result) and depth == 0:
        use(result(matrix()), depth + 1)


def spell(signature, arguments):
    """As few as possible go by position, so that any parameter can be left out."""
    args, kwargs = [], {}
    has_star = any(p.kind == p.VAR_POSITIONAL for p in signature.parameters.values())
    for p in signature.parameters.values():
        if p.kind == p.POSITIONAL_ONLY or (has_star and p.kind == p.POSITIONAL_OR_KEYWORD):
            args.append(arguments.get(p.name, p.default))
        elif p.kind == p.VAR_POSITIONAL:
            args += arguments.get(p.name, ())
        elif p.name in arguments:
            kwargs |= arguments[p.name] if p.kind == p.VAR_KEYWORD else {p.name: arguments[p.name]}
    return args, kwargs


def placed(parameter, value):
    if parameter.kind == parameter.VAR_KEYWORD:
        return {"key": value}
    return (value,) if parameter.kind == parameter.VAR_POSITIONAL else value


def references_to(values):
    return sum(sys.getrefcount(v) for v in values if isinstance(v, list | dict | Hostile | np.ndarray | mx.array))


def has_grown(measure, before):
    if measure() > before:
        gc.collect()
    return measure() > before


class TooSlow(BaseException):
    pass


class Driver:
    def __init__(self):
        self.counts, self.complaints, self.current = collections.Counter(), {}, ""

    def attempt(self, make_function, signature, arguments, label):
        args, kwargs = spell(signature, arguments)
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        try:
            function = make_function()
            use(function(*args, **kwargs))
            use(getattr(function, "__self__", None), depth=1)  # A method may have changed its array.
        except (*UNCLEAR, TooSlow) as error:
            self.complaints.setdefault(f"{self.current}, {label}", repr(error))
        except Exception:
            self.counts["refused"] += 1
        else:
            self.counts["succeeded"] += 1
            return True
        return False

    def good_arguments(self, name, make_function, signature):
        for seed in range(40 if name in CASES else 1):
            arguments = drawn_arguments(name, signature, seed) if name in CASES else named_arguments(name, signature)
            if self.attempt(make_function, signature, arguments, "good arguments"):
                break
        return arguments

    def vary(self, name, make_function):
        signature = inspect.signature(make_function())
        good, values = self.good_arguments(name, make_function, signature), odd_values()
        held = references_to(values)
        for p in signature.parameters.values():
            for value in [*values, Shrinking.in_list()]:
                self.attempt(make_function, signature, {**good, p.name: placed(p, value)}, p.name)
        if has_grown(lambda: references_to(values), held):
            self.complaints[name] = "leaks references to its arguments"

    def drive(self, name, makers):
        self.current, successes, memory = name, self.counts["succeeded"], mx.get_active_memory()
        print(name, file=sys.stderr, flush=True)  # The last line names the function, if it kills the process.
        for make_function in makers:
            self.vary(name, make_function)
        restore_settings()
        if has_grown(mx.get_active_memory, memory + 64):  # The global random key may be new.
            self.complaints[name] = "leaks arrays"
        if (self.counts["succeeded"] > successes) == (name in " ".join(EXCUSED.values()).split()):
            self.complaints[name] = "never succeeded, or else needs no excuse"
        self.counts["functions"] += 1


def restore_settings():
    mx.set_threads(1)
    mx.set_memory_limit(1 << 32)
    mx.set_cache_limit(1 << 24)
    mx.set_default_device(mx.cpu)
    mx.set_printoptions()
    mx.enable_compile()


def targets():
    """Each name, and ways to get at the function. An alias is left out."""
    public = {name: member for name, member in members(mx).items() if name.rpartition(".")[0] not in RECEIVERS}
    for name, member in public.items():
        is_alias = name not in CASES and any(member is public.get(op) for op in CASES)
        if callable(member) and not isinstance(member, enum.EnumType) and not is_alias and name not in NOT_MADE:
            yield name, [lambda member=member: member]
        if isinstance(member, type) and not isinstance(member, enum.EnumType):
            for method in vars(member):
                if (method[0] != "_" or method.endswith("__")) and callable(getattr(member, method)):
                    yield f"{name}.{method}", [lambda r=r, method=method: getattr(r(), method) for r in RECEIVERS[name]]


def limit_resources():
    """What is too large must fail at once, and not fill the machine."""

    def too_slow(*args):
        raise TooSlow

    with open("/proc/self/statm") as statm:
        mapped = int(statm.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_MEMORY, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_FSIZE, (LARGEST_FILE, LARGEST_FILE))
    signal.signal(signal.SIGPROF, too_slow)


def main(pattern="*"):
    faulthandler.enable()
    warnings.simplefilter("ignore")
    restore_settings()
    mx.eval(mx.linalg.tri_inv(matrix().astype(mx.complex64)))  # OpenBLAS maps its workspace before memory is limited.
    mx.save("file.npy", matrix())
    mx.export_function("function", mx.negative, matrix())
    limit_resources()
    driver = Driver()
    for name, makers in targets():
        if fnmatch.fnmatchcase(name, pattern):
            driver.drive(name, makers)
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(*(f"{place}: {what}" for place, what in driver.complaints.items()), dict(driver.counts), sep="\n")
    return bool(driver.complaints)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
