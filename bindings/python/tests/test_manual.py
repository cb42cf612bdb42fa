"""The Python examples of the manual run as they are printed, and its links lead somewhere."""

import ast
import functools
import json
import re
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

ROOT = Path(__file__).parents[3]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("bindings/*/README.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def program_of(page):
    return "\n".join(code for language, code in FENCE.findall((ROOT / page).read_text()) if language == "python")


def check_output(program, output):
    """A comment after a call of `print` is the line that the call prints."""
    promised = re.findall(r"^print\(.*\)  # (.*)$", program, re.MULTILINE)
    assert promised
    remaining = iter(output.splitlines())
    assert [line for line in promised if line not in remaining] == [], output


@pytest.mark.parametrize("page", ["docs/python.md", "docs/control-flow.md"])
def test_an_example_prints_what_its_page_says(python, tmp_path, page):
    program = program_of(page)
    check_output(program, python("-c", program, cwd=tmp_path))


RESULTS = """
import json
arrays = dict(points=test_points, labels=test_labels, logits=logits, nn_logits=restored(test_points))
print(json.dumps({"losses": losses} | {name: a.tolist() for name, a in arrays.items()}))
"""


def test_the_tutorial_trains_a_model_that_survives_saving(python, tmp_path):
    program = program_of("docs/tutorial.md")
    output = python("-c", program + RESULTS, cwd=tmp_path)
    check_output(program, output)
    run = {name: np.array(values) for name, values in json.loads(output.splitlines()[-1]).items()}

    assert run["losses"][0] > 1
    assert run["losses"][-1] < 0.05
    for logits in (run["logits"], run["nn_logits"]):
        assert np.mean(logits.argmax(axis=1) == run["labels"]) > 0.95

    # The weights alone give the same logits without braze.
    saved, layer = load_file(tmp_path / "spirals.safetensors"), run["points"]
    for i in (1, 2):
        layer = np.tanh(layer @ saved[f"w{i}"] + saved[f"b{i}"])
    np.testing.assert_allclose(layer @ saved["w3"] + saved["b3"], run["logits"], atol=1e-4)

    # So does the exported function, in a process that has none of the tutorial's code.
    call = "import braze as mx; print(mx.import_function('spirals.mlxfn')(mx.array({}))[0].tolist())"
    exported = ast.literal_eval(python("-c", call.format(run["points"].tolist()), cwd=tmp_path))
    np.testing.assert_allclose(exported, run["logits"], atol=1e-4)


def prose_of(page):
    return FENCE.sub("", page.read_text())


@functools.cache
def anchors_of(page):
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_a_file_and_a_heading(page):
    broken = []
    for link in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`\n]*`", "", prose_of(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert broken == []
