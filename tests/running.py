"""The command line, run within the tests' process."""

import io
import json
import sys
from typing import NamedTuple

import pytest

from keenmeans.cli import main

CLEAN = (
    "code,town,price,area\n007,Ås,1.5,10\n012,Bø,2.25,12\n013,Mo,NA,11\n020,Os,80.5,1200\n"
    "031,Vik,81,1300\n"
)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def fields(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def error(self):
        assert self.status != 0
        assert self.err.count("\n") == 1
        return self.err


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in a folder that holds `clean.csv` and, if there is any, `given` as `in`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    (tmp_path / "clean.csv").write_bytes(CLEAN.encode())

    def run_command(command, *more, given=None):
        if given is not None:
            content = given if isinstance(given, bytes) else given.encode()
            (tmp_path / "in").write_bytes(content)
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        try:
            main([*command.split(), *more])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run_command
