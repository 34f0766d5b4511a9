"""Vectors of the kinds that people cluster: sentences, tokens in context, and image patches."""

import numpy as np

PATCH = 8  # pixels on a side


def vectors(data, name, count):
    """The first "sentences" or "tokens" as float32, or None if the data folder lacks them."""
    if not data or not (path := data / "vectors" / f"{name}.npy").exists():
        return None
    return np.array(np.load(path, mmap_mode="r")[:count], np.float32)


def patches(count):
    """From random places in scikit-learn's two photographs."""
    from sklearn.datasets import load_sample_images

    images = np.array(load_sample_images().images)
    windows = np.lib.stride_tricks.sliding_window_view(images, (PATCH, PATCH), axis=(1, 2))
    places = np.random.default_rng(0).choice(np.prod(windows.shape[:3]), count, replace=False)
    found = windows[np.unravel_index(places, windows.shape[:3])]
    return found.reshape(count, -1) / np.float32(255)
