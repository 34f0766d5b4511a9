import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import keenmeans as km
from keenmeans.present.amounts import amounts_among
from keenmeans.present.sequences import is_a_sequence


def explained(columns, labels):
    """Of a table's summed variance."""
    within = (columns - columns.groupby(labels).transform("mean")).pow(2).sum().sum()
    return 1 - within / (columns - columns.mean()).pow(2).sum().sum()


def test_the_profile_ranks_columns_and_shares_out_amounts():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=300)
    frame = pd.DataFrame({"noise": rng.normal(size=300), "same": 1.5})
    frame["kind"] = np.where(rng.random(300) < 0.6, groups, 3).astype(str)
    frame["spend"] = 10.0**groups + rng.random(300)
    fit = km.cluster(frame, 3, columns=["spend", "noise"])
    lines = pd.DataFrame(fit.profile(frame).to_dict())
    ranked = lines.groupby("column", sort=False).explained.first()
    assert list(ranked.index) == ["spend", "kind", "noise", "same"] and ranked["same"] == 0
    for name in ranked.index[:3]:
        columns = pd.get_dummies(frame[[name]], dtype=float)
        assert ranked[name] == pytest.approx(explained(columns, fit.labels))
    shares = frame.spend.groupby(fit.labels).sum() / frame.spend.sum()
    totals = lines[lines.statistic == "total"].set_index("column")
    np.testing.assert_allclose(totals.loc["spend", ["0", "1", "2"]].astype(float), shares)
    assert f"2: {fit.sizes[2] / 300:.0%} of rows, {shares[2]:.0%} of spend" in str(
        fit.profile(frame)
    )
    with pytest.raises(ValueError, match="none negative, not 'noise'"):
        fit.profile(frame, amount="noise")


def test_only_what_adds_up_is_taken_for_an_amount():
    names = ["age", "visits", "avg_spend", "MntWines", "days since purchase", "Net Revenue"]
    assert amounts_among(names, None) == ["Net Revenue", "MntWines", "visits"]


@pytest.mark.parametrize(
    ("names", "is_smooth", "expected"),
    [
        ("h0 h1 h2 h3", False, True),
        ("09:00 09:30 10:00 10:30", False, True),
        ("Nov Dec Jan Feb", False, True),
        ("sales_monday sales_tuesday sales_wednesday sales_thursday", False, True),
        ("x1 x2 x3 x4 x5 x6 x7 x8", True, True),
        ("q1 q2 q3 q4 q5 q6 q7 q8", False, False),
        ("h0 h1 h10 h2", False, False),
        ("h0 h1 h2 age", True, False),
    ],
)
def test_which_columns_make_curves(names, is_smooth, expected):
    steps = np.arange(len(names.split()))
    assert is_a_sequence(names.split(), np.array([steps if is_smooth else steps % 2])) == expected


def test_curves_are_in_the_columns_own_units():
    rows = np.random.default_rng(0).lognormal(size=(50, 24))
    frame = pd.DataFrame(rows, columns=[f"hour_{i}" for i in range(24)])
    fit = km.cluster(frame, 2, log=True, scale=True)
    figure = fit.plot(frame)
    pyplot.close(figure)
    curves = [line.get_ydata() for line in figure.axes[1].lines]
    np.testing.assert_allclose(curves, frame.groupby(fit.labels).mean())


def test_a_column_of_times_is_drawn(tmp_path):
    frame = pd.DataFrame({"day": pd.date_range("2020", periods=30)})
    km.cluster(frame, 3).report(frame, tmp_path / "r.html")
    assert "data:image/png" in (tmp_path / "r.html").read_text("utf-8")
