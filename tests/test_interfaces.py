"""One model gives one answer, through every interface and after a save."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import keenmeans as km

from .databases import DIALECTS, as_texts, labels_in
from .tables import MEASURES, draw_job

pytestmark = pytest.mark.filterwarnings("ignore:column .* has a level")
SEEDS = range(40)


def flags_for(options):
    flags = ["-c", ",".join(options["columns"]), "--objective", options["objective"]]
    flags += ["--missing", options["missing"], *["--scale"] * options.get("scale", False)]
    return [*flags, "--log-columns", ",".join(options["log"])] if options.get("log") else flags


def assert_same(found, fit, table):
    """Rows that tie, to within rounding, may go either way."""
    (wanted, distances), found = fit.predict(table, top=2, return_distances=True), np.asarray(found)
    ties = np.isclose(*distances.T, rtol=1e-12, atol=0) & (found == wanted[:, 1])
    assert np.where(ties, wanted[:, 0], found).tolist() == wanted[:, 0].tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_library_and_the_databases_agree(seed, tmp_path):
    fitted, new, k, options = draw_job(seed)
    fit = km.cluster(fitted, k, **options)
    fit.save(path := tmp_path / ["model.json", "model.npz"][seed % 2])
    loaded = km.load(path)
    assert np.array_equal(loaded.predict(fitted), fit.labels)
    assert np.array_equal(km.cluster(fitted[::-1], k, **options).labels[::-1], fit.labels)
    assert fit.summary(fitted).to_dict()["new_mean_cost"] == pytest.approx(fit.costs / fit.sizes)
    for table in fitted, new:
        wanted = fit.predict(table)
        for form in table, pl.from_pandas(as_texts(table)).lazy(), pa.table(as_texts(table)):
            assert np.array_equal(loaded.predict(form), wanted)
        sizes = np.bincount(wanted + 1, minlength=k + 1)[1:].tolist()
        assert loaded.profile(table).sizes.tolist() == sizes
        assert [len(part) for part in loaded.groups(table)] == sizes
        for dialect in DIALECTS:
            assert_same(labels_in(dialect, loaded, table), fit, table)
            if "joined" not in fit.columns:
                assert_same(labels_in(dialect, loaded, table.astype(object)), fit, table)
    if options["objective"] != "absolute":
        assert_same(km.cluster(fitted, k, init=loaded).labels, fit, fitted)
    if set(fit.columns) <= {*MEASURES, "lon", "lat"}:
        rows = new[list(fit.columns)].to_numpy(float)
        assert np.array_equal(loaded.predict(rows), fit.predict(new))
        assert_same(loaded.predict(sparse.csr_array(rows)), fit, new)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_command_line_agrees(seed, run):
    fitted, new, k, options = draw_job(seed)
    fit = km.cluster(fitted, k, **options)
    fit.save("library.json")
    typed = as_texts(fitted).assign(answer=fitted["answer"])
    typed.to_parquet("fitted.parquet"), fitted.to_csv("fitted.csv", index=False, na_rep="NA")
    new.to_csv("new.csv", index=False), as_texts(new).to_parquet("new.parquet")
    name = "fitted.parquet" if "answer" in fit.columns or seed % 2 else "fitted.csv"
    done = run(f"cluster {name} -k {k} --save model.json -o labels.npy", *flags_for(options))
    assert not done.status, done.err
    assert np.array_equal(np.load("labels.npy"), fit.labels)
    assert np.array_equal(km.load("model.json").predict(new), fit.predict(new))
    for model, name in ("model.json", "new.csv"), ("library.json", "new.parquet"):
        assert not run(f"predict {model} {name} --profile -o labels.npy").status
        assert np.array_equal(np.load("labels.npy"), fit.predict(new))


@pytest.mark.parametrize("objective", ["squared", "cosine", "geographic"])
def test_the_estimator_agrees(objective):
    fitted, new = (pd.DataFrame(np.random.default_rng(n).random((n, 2)) * 80) for n in (300, 50))
    fit = km.cluster(fitted, 5, objective=objective)
    estimator = km.KMeans(5, objective=objective).fit(fitted)
    assert np.array_equal(estimator.labels_, fit.labels)
    assert np.array_equal(estimator.predict(new), fit.predict(new))
