"""The error for an optional dependency that is not installed."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def needing(extra: str, feature: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"{feature} needs the '{extra}' extra ({error}); install it with "
            f'pip install "keenmeans[{extra}]", or pip install ".[{extra}]" in a checkout'
        ) from error
