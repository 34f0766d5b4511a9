"""The manual's and the docstrings' examples."""

import doctest
import importlib
import inspect
import re
import shlex
import shutil
from pathlib import Path

import matplotlib
import pytest

import keenmeans as km
from keenmeans.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
matplotlib.use("agg")


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page, capsys):
    text = page.read_text(encoding="utf-8")
    assert not doctest.testfile(str(page), module_relative=False, encoding="utf-8").failed
    for command in re.findall(r"^(?:scripts/)?keenmeans (.*examples/.*)$", text, re.MULTILINE):
        main(shlex.split(command, comments=True))
        assert "Columns used" in capsys.readouterr().out
    for target in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize(
    "name",
    [
        "api",
        "result",
        "quantization",
        "choice",
        "stream",
        "codebooks",
        "proof.statement",
        "estimators.kmeans",
        "estimators.discretizer",
    ],
)
def test_docstrings(name):
    failed, attempted = doctest.testmod(importlib.import_module(f"keenmeans.{name}"))
    assert attempted
    assert not failed


def test_the_reference_gives_the_true_parameters():
    """Keyword-only ones too must be shown as that."""
    text = (Path(__file__).parents[1] / "docs" / "reference.md").read_text(encoding="utf-8")
    methods, _, streams = text.partition("## Streams and updates")
    for owner, part in (km.Clustering, methods), (km.Stream, streams.partition("\n## ")[0]):
        for name, shown in re.findall(r"^\| `(\w+)\((.*?)\)` \|", part, re.MULTILINE):
            signature = inspect.signature(getattr(owner, name))
            plain = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
            assert f"({shown})" == str(inspect.Signature(plain[1:])).replace("'", '"')
