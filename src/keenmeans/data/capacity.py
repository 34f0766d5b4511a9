"""What fits in memory. The planner's choice between whole rows and passes rests on it."""

from ..native.memory import memory_limit

WHOLE_SHARE = 0.5  # of the memory: for rows that are taken whole, with their working copy
SUMMARY_SHARE = 0.4  # for what stands for rows that are not
COPY_BYTES, ROW_BYTES = 4, 100  # that a fit adds for each cell, and for each row


def _row_bytes(d: float, itemsize: int) -> float:
    return d * (itemsize + COPY_BYTES) + ROW_BYTES


def fits_in_memory(n: int, d: float, itemsize: int) -> bool:
    return n * _row_bytes(d, itemsize) <= WHOLE_SHARE * memory_limit()


def summary_bytes() -> float:
    return SUMMARY_SHARE * memory_limit()


def most_sampled(d: int, itemsize: int) -> int:
    """Rows. While a sample is put together, there are two of it, and no working copy."""
    return int(summary_bytes() / _row_bytes(d, max(itemsize, 2 * itemsize - COPY_BYTES)))
