"""When two values are one level, and what becomes of those that a model has not seen."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import keenmeans as km
from keenmeans.data.levels import level_key
from tests.tables import ANSWERS


def plans(n=300):
    chance = np.random.default_rng(0)
    return pd.DataFrame(
        {"plan": chance.choice(["Basic", "Pro"], n), "spend": chance.normal(size=n)}
    )


def test_which_values_are_one_level():
    alike = [[1, 1.0, True, np.True_, " 1", "1.00", "TRUE"], [0, -0.0, "False"], [2.5, "2.50"]]
    apart = [["a", " a\u00a0"], ["A"], ["01"], [10, "10.0"], ["1.0.0"], ["1e0"]]
    keys = [{level_key(value) for value in group} for group in alike + apart]
    assert [len(own) for own in keys] == [1] * len(keys)
    assert len(set.union(*keys)) == len(keys)


@pytest.mark.parametrize("sizes", [[38, "S"] * 3, ["S", 38] * 3, [38] * 200 + ["S"] * 100])
def test_numbers_and_text_are_a_category_in_any_order(sizes):
    fit = km.cluster(pd.DataFrame({"size": sizes}), 2, columns=["size"])
    assert fit.features == ("size=38", "size=S")


def test_a_few_words_among_numbers_are_pointed_out():
    with pytest.warns(UserWarning, match="'age' has text, such as 'forty'"):
        km.cluster(pd.DataFrame({"age": [30, 50] * 20 + ["forty"]}), 2, columns=["age"])


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("scale", [False, True])
def test_an_unseen_level_is_counted_and_fits_no_better_than_any_other(scale, ordered):
    table = plans().astype({"plan": pd.CategoricalDtype(["Basic", "Pro"], ordered)})
    fit = km.cluster(table, 3, columns=list(table), scale=scale)
    with pytest.warns(UserWarning, match="'plan' .* in 300 of 300 rows, such as 'Team'"):
        unseen = fit.distances(table.assign(plan="Team"))
    for level in "Basic", "Pro":
        assert (unseen >= fit.distances(table.assign(plan=level)) - 1e-12).all()
    new = table.astype({"plan": object}).assign(
        plan=lambda own: own.plan.mask(own.spend > 1, "Team")
    )
    with pytest.warns(UserWarning, match="'plan'"):
        later = km.cluster(new, 3, init=fit)
        assert later.cost == pytest.approx(np.square(later.distances(new)).sum())
        assert fit.update(new).cost > fit.update(table).cost


def test_a_rare_level_is_not_unseen(tmp_path):
    table = plans(3000).assign(plan=np.random.default_rng(0).integers(0, 300, 3000).astype(str))
    km.cluster(table, 3, columns=list(table)).save(tmp_path / "model.json")
    fit = km.load(tmp_path / "model.json")
    assert np.square(fit.distances(table)).sum() == pytest.approx(fit.cost)
    with pytest.warns(UserWarning, match="in 1 of 1 rows"):
        fit.predict(table[:1].assign(plan="300"))
    path = tmp_path / "model.json"  # format 2 does not list them
    path.write_text(path.read_text().replace('"version": 3', '"version": 2, "bounds": null'))
    assert np.square(km.load(path).distances(table)).sum() == pytest.approx(fit.cost)


def test_a_word_for_a_gap_is_missing_unless_it_is_a_level():
    table = plans().replace({"Basic": "NA"})
    fit = km.cluster(table, 2, columns=["plan"], missing="skip")
    assert (fit.predict(pd.DataFrame({"plan": ["NA", "n/a", " "]})) >= 0).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "make",
    [
        pd.DataFrame,
        pa.table,
        lambda table: pl.DataFrame({"q": table.q.tolist()}, {"q": pl.Enum(ANSWERS)}),
    ],
)
def test_an_ordered_category_is_clustered_by_its_places(make):
    places = np.repeat(range(5), [30, 20, 0, 25, 40])
    table = pd.DataFrame({"q": pd.Categorical.from_codes(places, ANSWERS, ordered=True)})
    fit, plain = km.cluster(make(table), 2, columns=["q"]), km.cluster(places, 2)
    assert np.array_equal(fit.labels, plain.labels)
    assert (fit.optimal, fit.features, fit.cost) == (True, ("q",), plain.cost)
    assert fit.predict(pd.DataFrame({"q": ["Agree ", "Neutral"]})).tolist() == [1, 0]
    assert "Strongly agree (3.6)" in str(fit.summary())


def test_init_lends_its_columns_and_its_rule_for_gaps():
    table = plans().assign(name="x")
    table.loc[0, "spend"] = np.nan
    for columns in ["plan", "spend"], ["spend"]:
        fit = km.cluster(table, 3, columns=columns, scale=True, missing="impute")
        assert np.array_equal(km.cluster(table, 3, init=fit).labels, fit.labels)
        assert km.cluster(table, 3, init=fit, missing="skip").labels[0] == -1
    assert km.Stream(3, init=fit).add(table[1:]).fit().columns == ("spend",)


@pytest.mark.parametrize(
    "names",
    [
        "pickupLat pickupLng",
        "Latitud Longitud",
        "startlat startlon",
        "lat b",
        "a LONG_DD",
        "y x",
        "POINT_Y POINT_X",
    ],
)
def test_latitude_first_is_refused_everywhere(names):
    table = pd.DataFrame([[60, 10], [61, 11], [62, 12.0]], columns=names.split())
    fit, estimator = (
        km.cluster(table.to_numpy(), 2, objective="geographic"),
        km.KMeans(2, objective="geographic"),
    )
    for call in (
        lambda: km.cluster(table, 2, objective="geographic"),
        lambda: km.Stream(2, objective="geographic").add(table),
        lambda: estimator.fit(table),
        lambda: estimator.partial_fit(table),
        lambda: fit.predict(table),
        lambda: fit.to_sql("t", columns=names.split()),
    ):
        with pytest.raises(ValueError, match="longitude first"):
            call()
    assert estimator.fit(table.iloc[:, ::-1]).labels_.shape == (3,)


def test_columns_that_pandas_and_arrow_keep_in_forms_of_their_own():
    dummies = pd.get_dummies(pd.Series(list("aaabbb")), sparse=True)
    times = pd.Series(pd.date_range("2024-03-01", periods=6, tz="dateutil/Europe/Oslo"))
    assert km.cluster(dummies, 2).sizes.tolist() == [3, 3]
    fit = km.cluster(times, 2)
    assert fit.centers[0] == np.datetime64("2024-03-01T23:00")
    views = pa.table({"c": pa.array(list("abcdef"), pa.string_view())})
    assert fit.groups(views)[1].equals(views[3:])
