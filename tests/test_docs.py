import re
from inspect import ismodule

import pytest

import decodelib as dl
from decodelib import show, teach
from decodelib.teach.lessons import course_notebooks
from tests.helpers import ROOT

DOCS = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@pytest.mark.parametrize("face", [dl, show, teach], ids=lambda face: face.__name__)
def test_the_reference_has_every_public_name(face):
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    names = [name for name in face.__all__ if not ismodule(getattr(face, name))]
    assert len(names) >= 20 and [n for n in names if not re.search(rf"`{n}\b", reference)] == []


def test_the_readme_lists_every_lesson():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert re.findall(r"notebooks/(?:\w+/)?(\w+\.ipynb)", readme) == [
        n.name for n in course_notebooks()
    ]


@pytest.mark.parametrize("path", DOCS, ids=lambda path: path.name)
def test_links_lead_somewhere_and_examples_run(path):
    text = path.read_text("utf-8")
    links = re.findall(r"\]\((?!https:)([^)#]+)", text)
    assert [link for link in links if not (path.parent / link).exists()] == []
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {})
