"""What is said of a cluster is true, and worth saying."""

import html
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest

import keenmeans as km

matplotlib.use("agg")


def findings(fit, table, folder):
    fit.report(table, folder / "page.html")
    cards = re.findall('<div class="card".*?</ul>', (folder / "page.html").read_text("utf-8"))
    return html.unescape(" ".join(cards))


def test_neither_a_constant_nor_lumped_levels_set_a_cluster_apart(tmp_path):
    chance = np.random.default_rng(0)
    table = pd.DataFrame({"a": np.sort(chance.normal(size=240)), "fee": 0.1, "tax": 3})
    table["state"] = np.append(chance.integers(0, 8, 120), chance.integers(8, 60, 120)).astype(str)
    fit = km.cluster(table, 2, columns=["a", "fee"])
    assert not re.search(r"fee|tax|more\)", findings(fit, table, tmp_path))
    assert fit.summary().to_dict()["traits"] == [["low a"], ["high a"]]


def test_joiners_are_part_of_a_name(tmp_path):
    table, name = pd.DataFrame({"x": [1, 2, 8, 9]}), "\u0645\u06cc\u200c\u062e\u0631\u062f"
    said = findings(km.cluster(table, 2).named([name, "a\u202eb"]), table, tmp_path)
    assert name in said
    assert "\u202e" not in said


@pytest.mark.parametrize(
    ("longitudes", "means"),
    [([179, -178, -179, 60, 62], [-179 - 1 / 3, 61]), ([359, 2, 1, 200, 202], [201, 2 / 3])],
)
def test_longitudes_are_averaged_around_the_globe(longitudes, means):
    table = pd.DataFrame({"lon": longitudes, "lat": 0.0})
    profile = km.cluster(table, 2, objective="geographic").profile(table).to_dict()
    assert [profile["0"][0], profile["1"][0]] == pytest.approx(means)


def test_a_break_is_labelled_as_in_the_legend():
    values = [4.0, 4.125, 7.5, 7.75, 12.0, 12.1]
    (ax,) = km.cluster(values, 3).plot(values).axes
    ends = [text.get_text().split()[3] for text in ax.get_legend().get_texts()]
    assert [text.get_text() for text in ax.texts] == ends[:-1] == ["4.125", "7.75"]
