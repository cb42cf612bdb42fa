"""The reference in docs/reference/ is current, and documents every public name."""

import importlib.util
import re
from pathlib import Path

import pytest

import braze as mx
from names import INCIDENTAL
from surface import members


@pytest.fixture
def reference():
    spec = importlib.util.spec_from_file_location("reference", Path(__file__).parents[3] / "scripts/reference.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_the_pages_are_current(reference):
    committed = {path.name: path.read_text(encoding="utf-8") for path in reference.FOLDER.glob("*.md")}
    assert committed == reference.pages(), "run `make reference`"


def test_every_public_name_is_documented(reference):
    text = "\n".join(page for file, page in reference.pages().items() if file != "README.md")
    entries = dict(re.findall(r"^#+ class `([\w.]+)`\n(.*?)(?=^#|\Z)", text, re.MULTILINE | re.DOTALL))

    def is_documented(name):
        owner, _, member = name.rpartition(".")
        return re.search(rf"`{re.escape(name)}[` ]", text) or f"`{member}`" in entries.get(owner, "")

    names = [name for name, value in members(mx).items() if not isinstance(value, type(mx))]
    assert len(names) > 500
    assert [name for name in names if not name.endswith(INCIDENTAL) and not is_documented(name)] == []


@pytest.mark.parametrize("name", ["grad", "distributed.Group", "distributed.Group.rank", "config"])
def test_a_missing_docstring_is_refused(reference, monkeypatch, name):
    monkeypatch.setattr(reference.resolve(name), "__doc__", None)
    with pytest.raises(reference.UndocumentedError, match=f"{name} has no docstring"):
        reference.pages()


def test_a_name_in_no_section_is_refused(reference, monkeypatch):
    monkeypatch.setattr(mx, "tau", 2 * mx.pi, raising=False)
    with pytest.raises(reference.UndocumentedError, match="add tau to PAGES"):
        reference.pages()
