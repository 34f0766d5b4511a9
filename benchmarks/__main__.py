import argparse
import importlib
import os
import warnings
from pathlib import Path

from keenmeans.native.target import usable_features
from keenmeans.warmup import compile_everything

SUITES = [
    "one-column",
    "records",
    "shapes",
    "thresholds",
    "vectors",
    "large-k",
    "codebooks",
    "embeddings",
    "serving",
    "cores",
    "limits",
    "outliers",
    "proofs",
    "streams",
    "mixed",
    "interfaces",
    "startup",
    "command-line",
    "storage",
    "chunked",
]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time keenmeans beside its peers."
    )
    parser.add_argument(
        "suites", nargs="*", metavar="SUITE", help=f"by default all of: {', '.join(SUITES)}"
    )
    parser.add_argument(
        "--data",
        type=Path,
        help="the folder of public data; jobs that need it are skipped without it",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suites: {', '.join(sorted(unknown))}")
    os.environ.pop("OPENBLAS_L2_SIZE", None)  # it would slow the peers down
    os.environ.pop("OPENBLAS_CORETYPE", None)
    if "avx512f" in usable_features():  # faiss's OpenBLAS takes a new processor for a very old one
        os.environ["OPENBLAS_CORETYPE"] = "SkylakeX"
    warnings.simplefilter("ignore")
    compile_everything()
    for suite in arguments.suites or SUITES:
        importlib.import_module(f"benchmarks.{suite.replace('-', '_')}").run(arguments.data)
