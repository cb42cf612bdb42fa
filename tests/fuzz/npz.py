"""An npz archive may be refused, with one of load's own errors, but must not take memory out of proportion.

Usage: npz.py CORPUS [LIBFUZZER_FLAG...], through scripts/fuzz. It writes its own seeds into CORPUS.
"""

import io
import sys
import warnings
from pathlib import Path

import atheris

# Python may have imported it at start-up, and then it would not be instrumented.
sys.modules.pop("zipfile", None)
with atheris.instrument_imports(include=["zipfile", "braze._files"]):
    import zipfile

    import braze as mx


def write_seeds(corpus):
    contents = [
        {},
        {"a": mx.array(1.5)},
        {"é/b": mx.zeros((2, 0)), "c": mx.arange(6).reshape(2, 3).T, "d": mx.zeros(3000, mx.bool_)},
    ]
    for save in (mx.savez, mx.savez_compressed):
        for number, arrays in enumerate(contents):
            with open(corpus / f"seed-{save.__name__}-{number}", "wb") as file:
                save(file, **arrays)


def has_unbounded_member(data):
    """With bzip2 or LZMA, a sound archive of this size could hold gigabytes."""
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except Exception:
        return False
    return any(member.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA) for member in members)


def try_input(data):
    if has_unbounded_member(data):
        return
    before = mx.get_active_memory()
    mx.reset_peak_memory()
    try:
        mx.eval(mx.load(io.BytesIO(data), "npz"))
    except (ValueError, RuntimeError) as error:
        if not str(error).startswith("[load"):
            raise
    assert mx.get_peak_memory() <= 2000 * len(data) + 4096
    assert mx.get_active_memory() == before


def mutate(data, room, seed):
    """Every other time, changes what a member holds, which its checksum and its compression would hide."""
    try:
        if seed % 2 or has_unbounded_member(data):
            return atheris.Mutate(data, room)
        output = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(output, "w") as new:
            chosen = old.infolist()[seed // 2 % len(old.infolist())]
            for member in old.infolist():
                contents = old.read(member)
                new.writestr(member, atheris.Mutate(contents[:room], room) if member is chosen else contents)
        return output.getvalue()[:room]
    except Exception:
        return atheris.Mutate(data, room)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write_seeds(Path(sys.argv[1]))
    atheris.Setup(sys.argv, try_input, custom_mutator=mutate)
    atheris.Fuzz()
