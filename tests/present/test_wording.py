"""Profiles and reports put things as their readers would."""

import numpy as np
import pandas as pd
import pytest

import keenmeans as km


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
    return frame.assign(born=rng.integers(1950, 2000, 400), replied=(np.arange(400) < 52) * 1)


def test_years_have_no_comma_and_flags_are_shares(table):
    profile = km.cluster(table, 2, columns=["a", "b"]).profile(table)
    lines = {line.split("  ")[0]: line.split() for line in str(profile).splitlines()}
    assert float(lines["born*: median"][4]) == table.born.median()
    assert lines["replied*: yes (1)"][5] == "13%"
    assert "replied*: median" not in lines
    assert profile.to_dict()["column"].count("replied") == 2


@pytest.mark.parametrize("balance", [False, True])
def test_a_report_does_not_suggest_one_segment(table, balance, tmp_path):
    km.cluster(table, 5, columns=["a", "b"], balance=balance).report(table, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "suggests" not in page
    assert ("a practical division" in page) != balance
    assert "<th>segment</th><th>relative size</th><th>size</th>" in page
