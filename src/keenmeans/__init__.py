"""k-means: the proven optimum on one column, and a better answer sooner on several.

Names are loaded on first use, so that importing the package costs nothing.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import breaks, cluster, load
    from .choice import Choice, choose_k
    from .codebooks import Codebook, codebook
    from .estimators.discretizer import KMeansDiscretizer as KMeansDiscretizer
    from .estimators.kmeans import KMeans as KMeans
    from .present.moves import Moves
    from .present.profile import Profile
    from .present.summary import Summary
    from .proof.statement import Proof
    from .quantization import dequantize, quantize
    from .result import Clustering
    from .stream import Stream

__version__ = "0.2.0"

_MODULES = {
    "Choice": "choice",
    "Clustering": "result",
    "Codebook": "codebooks",
    "KMeans": "estimators.kmeans",
    "KMeansDiscretizer": "estimators.discretizer",
    "Moves": "present.moves",
    "Profile": "present.profile",
    "Proof": "proof.statement",
    "Stream": "stream",
    "Summary": "present.summary",
    "breaks": "api",
    "choose_k": "choice",
    "cluster": "api",
    "codebook": "codebooks",
    "dequantize": "quantization",
    "load": "api",
    "quantize": "quantization",
}

# The estimators are left out, so that a star import works without scikit-learn.
__all__ = [
    "Choice",
    "Clustering",
    "Codebook",
    "Moves",
    "Profile",
    "Proof",
    "Stream",
    "Summary",
    "breaks",
    "choose_k",
    "cluster",
    "codebook",
    "dequantize",
    "load",
    "quantize",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return [*_MODULES, "__version__"]
