"""Every public call, with each kind of input, beside what a user would pick instead."""

import io
from functools import partial

import ckmeans
import numpy as np
import pandas as pd
import polars as pl
from matplotlib import pyplot
from sklearn import cluster, datasets, metrics, preprocessing
from sklearn.feature_extraction.text import TfidfTransformer

import keenmeans as km

from .measuring import RACE, duration, heading, peak_megabytes, race_row, row, speed, timed

SIZES = (100, 100_000, 10_000_000)
K = 8


def theirs_fit(data, **options):
    return cluster.KMeans(K, random_state=0, **options).fit(data)


def jobs(n):
    """Pairs of calls on n rows of eight overlapping groups, in eight columns."""
    rows = datasets.make_blobs(n, 8, centers=K, cluster_std=3.0, random_state=5)[0]
    column, names = np.exp(rows[:, 0] / 5), list("abcdefgh")
    forms = {
        "float64": lambda: rows,
        "float32": lambda: rows.astype(np.float32),
        "int16": lambda: (rows * 100).astype(np.int16),
        "Fortran order": lambda: np.asfortranarray(rows),
        "pandas": lambda: pd.DataFrame(rows, columns=names),
        "Polars": lambda: pl.DataFrame(rows, names),
        "lists": lambda: rows.tolist(),
    }
    for form, make in forms.items():
        data = make()
        yield (
            f"cluster, {form}",
            "KMeans.fit",
            partial(km.cluster, data, K),
            partial(theirs_fit, data),
        )
        fit, model = km.cluster(data[:1000], K), theirs_fit(data[:1000])
        yield (
            f"predict, {form}",
            "KMeans.predict",
            partial(fit.predict, data),
            partial(model.predict, data),
        )
    del data
    ours, fit, model = km.KMeans(K).fit(rows), km.cluster(rows, K), theirs_fit(rows[:100_000])
    yield (
        "cluster, scale=True",
        "StandardScaler, KMeans",
        lambda: km.cluster(rows, K, scale=True),
        lambda: theirs_fit(preprocessing.scale(rows)),
    )
    yield (
        "cluster, cosine",
        "normalize, KMeans",
        lambda: km.cluster(rows, K, objective="cosine"),
        lambda: theirs_fit(preprocessing.normalize(rows)),
    )
    yield (
        "cluster, init",
        "KMeans, tol=0",
        lambda: km.cluster(rows, K, init=rows[:K]),
        lambda: theirs_fit(rows, init=rows[:K], tol=0),
    )
    yield "KMeans.fit", "KMeans.fit", lambda: km.KMeans(K).fit(rows), lambda: theirs_fit(rows)
    for method in ("predict", "transform", "score"):
        yield (
            f"KMeans.{method}",
            f"KMeans.{method}",
            partial(getattr(ours, method), rows),
            partial(getattr(model, method), rows),
        )
    yield (
        "distances",
        "transform, min",
        lambda: fit.distances(rows),
        lambda: model.transform(rows).min(axis=1),
    )
    yield (
        "predict, top=3",
        "transform, argsort",
        lambda: fit.predict(rows, top=3),
        lambda: model.transform(rows).argsort(axis=1)[:, :3],
    )
    yield (
        "nearest",
        "transform, argpartition",
        lambda: fit.nearest(rows, 5),
        lambda: model.transform(rows).argpartition(5, axis=0)[:5],
    )
    yield (
        "groups",
        "boolean masks",
        lambda: fit.groups(rows),
        lambda: [rows[fit.labels == j] for j in range(K)],
    )
    yield (
        "summary",
        "pandas groupby",
        lambda: str(fit.summary()),
        lambda: str(pd.DataFrame(rows).groupby(fit.labels).mean()),
    )
    for form, values in (
        ("float64", column),
        ("float32", column.astype(np.float32)),
        ("list", column.tolist()),
        ("series", pd.Series(column)),
    ):
        yield (
            f"breaks, {form}",
            "ckmeans",
            partial(km.breaks, values, K),
            lambda values=values: ckmeans.ckmeans(np.asarray(values, float), K),
        )
    classes, edges = km.cluster(column, K), km.breaks(column, K)
    yield (
        "predict, one column",
        "np.digitize",
        lambda: classes.predict(column),
        lambda: np.digitize(column, edges[1:-1], right=True),
    )
    two, binner = rows[:, :2], km.KMeansDiscretizer(K, encode="ordinal")
    their_binner = preprocessing.KBinsDiscretizer(
        K, encode="ordinal", strategy="kmeans", subsample=None
    )
    yield (
        "KMeansDiscretizer.fit",
        "KBinsDiscretizer, all rows",
        lambda: binner.fit(two),
        lambda: their_binner.fit(two),
    )
    yield (
        "KMeansDiscretizer.transform",
        "KBinsDiscretizer",
        lambda: binner.transform(two),
        lambda: their_binner.transform(two),
    )
    books, codes = km.quantize(column.reshape(-1, 100), 4)
    yield (
        "dequantize",
        "np.take_along_axis",
        lambda: km.dequantize(books, codes),
        lambda: np.take_along_axis(books, codes, axis=1),
    )


def topics(rng, documents=20_000, words=50_000):
    """A TF-IDF matrix of documents that mix common words with those of one of 30 topics."""
    from scipy import sparse

    ranks = np.minimum(rng.zipf(1.15, (documents, 200)), words) - 1
    topical = (ranks * 7919 + rng.integers(0, 30, (documents, 1)) * 1543) % words
    columns = np.where(
        rng.random(ranks.shape) < 0.15,
        topical,
        (ranks + (ranks == words - 1) * rng.integers(0, words, ranks.shape)) % words,
    )
    counts = sparse.csr_matrix(
        (np.ones(columns.size), (np.arange(columns.size) // 200, columns.ravel())),
        (documents, words),
    )
    return TfidfTransformer().fit_transform(counts)


def sparse_cost(matrix, centers):
    return (
        matrix.multiply(matrix).sum()
        + ((centers**2).sum(axis=1) - 2 * (matrix @ centers.T)).min(axis=1).sum()
    )


def silhouette_loop(rows):
    return max(
        range(2, 61),
        key=lambda k: metrics.silhouette_score(
            rows,
            cluster.KMeans(k, random_state=0).fit_predict(rows),
            sample_size=2000,
            random_state=0,
        ),
    )


def growth():
    heading("Ten times the rows", "job", "1,000,000 rows", "10,000,000 rows", "time", "memory")
    rows = datasets.make_blobs(10**7, 8, centers=K, cluster_std=3.0, random_state=5)[0]
    fit, column = km.cluster(rows[:1000], K), np.exp(rows[:, 0] / 5)
    calls = {
        "cluster, eight columns": lambda n: km.cluster(rows[:n], K),
        "cluster, one column": lambda n: km.cluster(column[:n], K),
        "cluster, one column, weighted": lambda n: km.cluster(column[:n], K, weights=column[-n:]),
        "predict": lambda n: fit.predict(rows[:n]),
        "quantize": lambda n: km.quantize(column[:n].reshape(-1, 1000), 16),
    }
    for name, call in calls.items():
        times, peaks = zip(
            *(
                (timed(partial(call, n))[0], peak_megabytes(partial(call, n)))
                for n in (10**6, 10**7)
            ),
            strict=True,
        )
        cells = [
            f"{duration(seconds)}, {peak:.0f} MB"
            for seconds, peak in zip(times, peaks, strict=True)
        ]
        row(name, *cells, speed(times[1] / times[0]), speed(peaks[1] / peaks[0]))
    pyplot.switch_backend("agg")
    print(
        "\nPlotting a million rows takes "
        f"{duration(timed(lambda: fit.plot(rows[: 10**6]).savefig(io.BytesIO()), most=2)[0])}."
    )


def run(data):
    results = {}
    for n in SIZES:
        for job, peer, ours, theirs in jobs(n):
            ours_time, their_time = timed(ours, budget=0.15)[0], timed(theirs, budget=0.15)[0]
            results.setdefault((job, peer), []).append(
                f"{duration(ours_time)}, {speed(their_time / ours_time)}"
            )
    heading(
        "Interfaces: time, and speed over the peer; the target is 1× from 100,000 rows",
        "job",
        "peer",
        *(f"{n:,} rows" for n in SIZES),
    )
    for names, cells in results.items():
        row(*names, *cells)
    heading("Sparse rows, and choosing k", *RACE, "result")
    matrix = topics(np.random.default_rng(3))
    ours, fit = timed(lambda: km.KMeans(20).fit(matrix))
    theirs, model = timed(lambda: cluster.KMeans(20, random_state=0).fit(matrix))
    ratio = sparse_cost(matrix, fit.cluster_centers_) / sparse_cost(matrix, model.cluster_centers_)
    race_row(
        "TF-IDF, 20,000 × 50,000, k = 20",
        "scikit-learn",
        ours,
        theirs,
        2,
        f"{ratio:.4f} of its cost",
    )
    for name in ("s1", "s4", "a3", "d31") if data else ():
        rows = np.load(data / "nd" / f"{name}.npz")["X"].astype(float)
        (ours, choice) = timed(partial(km.choose_k, rows, range(2, 61)))
        (theirs, k) = timed(partial(silhouette_loop, rows), budget=0.01)
        race_row(
            f"choose_k, {name}",
            "KMeans and silhouettes of 2,000",
            ours,
            theirs,
            5,
            f"k = {choice.k}; the peer's is {k}",
        )
    growth()
