"""Every test also checks that the kernels it used are among those that a wheel ships."""

from pathlib import Path

import pytest

from keenmeans.native import jit, signatures

from .running import run  # noqa: F401

LISTED = set(signatures.listed_lines())


def used_lines():
    kernels = jit.KERNELS.items()
    return {signatures.line_for(name, kinds) for name, own in kernels for kinds in own.signatures}


def count_used():
    return sum(len(kernel.overloads) for kernel in jit.KERNELS.values())


def pytest_addoption(parser):
    help_text = "rewrite the list of kernels' signatures from those that these tests use"
    parser.addoption("--record-signatures", action="store_true", help=help_text)


@pytest.fixture(autouse=True)
def kernels_are_listed(request):
    before = count_used()
    yield
    if count_used() > before and not request.config.getoption("--record-signatures"):
        unlisted = used_lines() - LISTED
        LISTED.update(unlisted)  # so that only the first test to use them fails
        assert not unlisted, "a wheel would compile these; run scripts/test --record-signatures"


def pytest_sessionfinish(session):
    if session.config.getoption("--record-signatures"):
        text = "".join(f"{line}\n" for line in sorted(used_lines()))
        Path(signatures.__file__).with_name(signatures.LIST_NAME).write_text(text, newline="\n")
