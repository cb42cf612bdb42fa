"""Usage: tidy.py BUILD [FOLDER]

Runs clang-tidy on the files under FOLDER that BUILD compiles. A file that has passed is skipped until it, a header
that it reads, its flags, the settings or clang-tidy changes. The record of those is in the user's cache.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "braze/tidy"
ONLY_FOR_GCC = re.compile("-(mmem(set|cpy)-strategy|mtls-dialect|fno-fat-lto|flto)")


def commands_in(build: Path) -> dict[str, list[str]]:
    """The compiler and its flags, for each file."""
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        commands[entry["file"]] = [word for word in words[: words.index("-o")] if not ONLY_FOR_GCC.match(word)]
    return commands


@cache
def settings_in(folder: Path) -> bytes:
    questions = ("--version", "--dump-config")
    return b"".join(subprocess.check_output(["clang-tidy", question], cwd=folder) for question in questions)


def files_read(file: str, command: list[str]) -> list[Path]:
    rule = subprocess.run([*command, "-M", file], capture_output=True, text=True, check=False).stdout
    return [Path(name) for name in shlex.split(rule.replace("\\\n", ""))[1:]]


def fingerprint(file: str, command: list[str], sources: list[Path]) -> str:
    """Of all that the verdict depends on. It is the same in every checkout."""
    digest = hashlib.sha256(settings_in(Path(file).parent))
    digest.update(shlex.join([*command, file]).replace(str(ROOT), "").encode())
    for source in (Path(__file__), *sources):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def passes(file: str, command: list[str]) -> bool:
    sources = files_read(file, command)
    key = fingerprint(file, command, sources)
    if (PASSED / key).exists():
        return True
    tidy = ["clang-tidy", "--quiet", file, "--", *command[1:], "-fno-caret-diagnostics"]
    if subprocess.run(tidy, check=False).returncode != 0:
        return False
    if sources and fingerprint(file, command, sources) == key:  # It may have been edited meanwhile.
        (PASSED / key).touch()
    return True


def main(build: str, folder: str = ".") -> int:
    commands = commands_in(Path(build))
    files = [file for file in commands if Path(file).resolve().is_relative_to(ROOT / folder)]
    if not files:
        sys.exit(f"{build} compiles nothing under {folder}")
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda file: passes(file, commands[file]), files))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
