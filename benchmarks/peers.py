"""Contestants with their defaults. Each labels every row, and returns the centres."""

import keenmeans as km


def keenmeans(effort):
    return lambda rows, k, seed: km.cluster(rows, k, effort=effort, seed=seed).centers


def scikit_learn(rows, k, seed, **options):
    from sklearn.cluster import KMeans

    return KMeans(k, random_state=seed, **options).fit(rows).cluster_centers_


def intelex(rows, k, seed):
    from sklearnex.cluster import KMeans

    return KMeans(k, random_state=seed).fit(rows).cluster_centers_


def faiss(rows, k, seed):
    from faiss import Kmeans

    model = Kmeans(
        rows.shape[1], k, seed=seed + 1, min_points_per_centroid=1
    )  # only a warning's limit
    model.train(rows)
    model.assign(rows)
    return model.centroids


def superkmeans(rows, k, seed):
    from superkmeans import SuperKMeans

    model = SuperKMeans(k, rows.shape[1], seed=seed)
    centers = model.train(rows)
    model.assign(rows, centers)
    return centers


def balanced_e_means(rows, k, seed):
    """Unlike the others, it returns the labels."""
    from faiss.contrib.e_means import NumpyEmeansBalanced

    model = NumpyEmeansBalanced(rows.shape[1], k, seed=seed)
    model.train(rows)
    return model.assign(rows, biased=True)[1]


def e_means(rows, k, seed):
    from faiss.contrib.e_means import NumpyEmeans

    return NumpyEmeans(rows.shape[1], k, nepochs=5, seed=seed).train(rows)[0]
