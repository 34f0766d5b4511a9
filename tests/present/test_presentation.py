"""Summaries and plots."""

import io
import json

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy import sparse

import keenmeans as km

matplotlib.use("agg")
ODD_NAME = "$\\frac{ <b>\x1b[31m$"


def test_the_summary_of_one_column():
    fields = km.cluster([1, 2, 8, 9, 10], 2).summary([0, 1, 3, 12]).to_dict()
    assert json.loads(json.dumps(fields)) == {
        "cluster": [0, 1],
        "size": [2, 3],
        "share": [0.4, 0.6],
        "cost": [0.5, 2],
        "weight": [2, 3],
        "center": [1.5, 9],
        "mean": [1.5, 9],
        "min": [1, 8],
        "max": [2, 10],
        "new_size": [3, 1],
        "new_share": [0.75, 0.25],
        "mean_cost": [0.25, 2 / 3],
        "new_mean_cost": [4.75 / 3, 9],
    }


def test_the_summary_names_what_sets_clusters_apart():
    summary = km.cluster(
        pd.DataFrame({ODD_NAME: [1, 2, 50, 51], "same": [1, 2, 1, 2]}), 2
    ).summary()
    assert summary.to_dict()["traits"] == [[f"low {ODD_NAME}"], [f"high {ODD_NAME}"]]
    assert "\x1b" not in str(summary)
    assert "<b>" not in summary._repr_html_()


def test_close_centres_stay_apart_in_print():
    assert "1,000,000.2" in str(km.cluster([1e6 + 0.1, 1e6 + 0.2], 2).summary())


@pytest.mark.parametrize(("d", "panels"), [(1, 1), (2, 1), (30, 2)])
@pytest.mark.parametrize("options", [{}, {"log": True, "scale": True}, {"objective": "cosine"}])
@pytest.mark.filterwarnings("ignore:.*distinct")
def test_plots(d, panels, options):
    frame = pd.DataFrame(
        np.random.default_rng(0).lognormal(0, 2, (400, d)),
        columns=[f"{ODD_NAME}{f}" for f in range(d)],
    )
    frame.iloc[3, 0] = np.nan
    figure = km.cluster(frame, 3, missing="skip", **options).plot(frame)
    figure.savefig(io.BytesIO())
    assert len(figure.axes) == panels
    assert figure.axes[0].collections
    pyplot.close(figure)


@pytest.mark.parametrize(
    "data", [[4.0, 4.0], sparse.eye(5, format="csr"), np.array(["2024-01", "2024-05"], "M8[D]")]
)
def test_plots_on_given_axes(data):
    figure, ax = pyplot.subplots()
    assert km.cluster(data, 1).plot(data, ax=ax) is figure
    figure.savefig(io.BytesIO())
    pyplot.close(figure)


def test_the_plot_of_scores():
    choice = km.choose_k([1, 1.1, 1.2, 9, 9.1, 9.2], [1, 2, 3])
    assert list(choice.plot().axes[0].lines[0].get_ydata()) == choice.scores["bic"]
    pyplot.close()
