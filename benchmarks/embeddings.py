"""Token embeddings: training beside e-means, superkmeans and faiss, and the index that results."""

import functools
import itertools
from functools import partial

import numpy as np

from . import peers
from .measuring import (
    RACE,
    cost_of_centers,
    heading,
    over_seeds,
    peak_megabytes,
    race_row,
    row,
    verdict,
)

MODELS = {
    "GPT-2": "openai-community/gpt2",
    "MiniLM": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "RoBERTa": "FacebookAI/roberta-base",  # it played no part in tuning
}
TRAINING = [("default", "e-means", peers.e_means), ("fast", "superkmeans", peers.superkmeans)]


@functools.lru_cache(maxsize=1)
def embeddings(name):
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open

    with safe_open(hf_hub_download(MODELS[name], "model.safetensors"), "np") as tensors:
        names = tensors.keys()
        (key,) = (key for key in names if key.endswith(("wte.weight", "word_embeddings.weight")))
        return np.array(tensors.get_tensor(key), np.float32)


def race(job, rows, k, effort, name, peer, target):
    (ours, (centers,)), (theirs, (found,)) = (
        over_seeds(partial(fit, rows, k), [0]) for fit in (peers.keenmeans(effort), peer)
    )
    ratio = cost_of_centers(rows, centers) / cost_of_centers(rows, found)
    race_row(f"{effort}, {job}, k = {k:,}", name, ours, theirs, target, f"{ratio:.4f}")


def share_scanned(rows, queries, truth, centers):
    """The share of the rows that an inverted index scans for a recall@10 of 0.8."""
    import faiss

    centers = np.ascontiguousarray(centers, np.float32)
    labels = faiss.knn(rows, centers, 1)[1][:, 0]
    probes = faiss.knn(queries, centers, len(centers))[1]
    needed = np.take_along_axis(np.argsort(probes, axis=1), labels[truth], axis=1)
    count = int(np.quantile(needed, 0.8, method="higher")) + 1
    sizes = np.bincount(labels, minlength=len(centers))
    return sizes[probes[:, :count]].sum(axis=1).mean() / len(rows)


def recall():
    import faiss

    fits = {"default": peers.keenmeans("default"), "fast": peers.keenmeans("fast")}
    fits["faiss"] = peers.faiss
    heading("Share of the rows scanned for a recall@10 of 0.8, k = 1,024", "rows", *fits)
    for name in MODELS:
        shuffled = np.random.default_rng(0).permutation(embeddings(name))
        for unit in False, True:
            lengths = np.linalg.norm(shuffled, axis=1, keepdims=True) if unit else 1
            queries, rows = np.split(shuffled / lengths, [1000])
            truth = faiss.knn(queries, rows, 10)[1]
            shares = [share_scanned(rows, queries, truth, f(rows, 1024, 0)) for f in fits.values()]
            row(name + ", unit length" * unit, *(f"{share:.2%}" for share in shares))


def run(data):
    peers.keenmeans("default")(embeddings("GPT-2")[:5000], 64, 0)
    heading("Training on embeddings", *RACE, "cost / peer's")
    for name in MODELS:
        for k, contest in itertools.product((256, 1024, 8192), TRAINING):
            race(name, embeddings(name), k, *contest, 2)
    rows = embeddings("MiniLM")
    race("MiniLM", rows, 65_536, *TRAINING[1], 1)
    peak = peak_megabytes(partial(peers.keenmeans("fast"), rows, 65_536, 0)) * 1e6 / rows.nbytes
    print(f"\nAt k = 65,536 the peak is {peak:.2f}× the data; {verdict('3×', peak <= 3)}.")
    recall()
