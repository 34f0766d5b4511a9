"""A progress bar that appears only on long work, and only where someone is watching."""

import contextlib
import contextvars
import math
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from .threads import checkpoint

DELAY = 1.0  # seconds of work before a bar appears unasked


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class _Bar:
    def __init__(self, delay: float) -> None:
        self.due = time.monotonic() + delay
        self.lock = threading.Lock()
        self.bar: Any = None

    def draw(self, stage: str, share: float) -> None:
        if self.bar is None:
            from rich import progress
            from rich.console import Console

            columns = "{task.description}", progress.BarColumn(), progress.TimeElapsedColumn()
            quiet: dict[str, Any] = {"redirect_stdout": False, "redirect_stderr": False}
            self.bar = progress.Progress(
                *columns, console=Console(stderr=True), transient=True, **quiet
            )
            self.bar.add_task(stage, total=1.0)
            self.bar.start()
        task = self.bar.tasks[0]
        self.bar.update(task.id, description=stage, completed=max(task.completed, min(share, 0.99)))


_BAR: contextvars.ContextVar[_Bar | None] = contextvars.ContextVar("bar", default=None)


@contextlib.contextmanager
def progress_bar(shown: bool | None) -> Iterator[None]:
    """Show what is reported within, on any thread. None means when that is useful."""
    if _BAR.get() or not (_is_watched() if shown is None else shown):
        yield
        return
    own = _Bar(0 if shown else DELAY)
    token = _BAR.set(own)
    try:
        yield
    finally:
        _BAR.reset(token)
        with own.lock:
            own.due = math.inf  # after Ctrl-C, a helper may still be finishing its item
            if own.bar is not None:
                own.bar.stop()


def report_progress(stage: str, share: float) -> None:
    """Say what share of the work is done. It is also where a cancelled thread gives up."""
    checkpoint()
    if own := _BAR.get():
        with own.lock:
            if time.monotonic() >= own.due:
                own.draw(stage, share)
