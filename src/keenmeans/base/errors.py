"""Errors that carry their row, column and option, and warnings."""

import os
import sys
import warnings

_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def warn(message: str) -> None:
    """Warn, blaming the first caller outside the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UserWarning, stacklevel=level)


def nothing_to_cluster(rows: int) -> ValueError:
    if rows:
        return ValueError("weights are all zero; at least one row needs a positive weight")
    return ValueError("there is nothing to cluster: the data is empty or every row is missing")
