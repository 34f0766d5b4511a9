"""A progress bar that appears only on long work, and only where someone is watching."""

import sys
import threading
import time
from types import TracebackType
from typing import Any, Self

from .threads import checkpoint

DELAY = 1.0  # seconds of work before a bar appears unasked


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Call it with a stage and the share of the work done. `shown` None means when it is useful."""

    def __init__(self, shown: bool | None) -> None:
        self.due = time.monotonic() + (0 if shown else DELAY)
        self.wanted = _is_watched() if shown is None else shown
        self.lock = threading.Lock()
        self.bar: Any = None

    def __call__(self, stage: str, share: float) -> None:
        checkpoint()
        if self.wanted and time.monotonic() >= self.due:
            with self.lock:
                self._draw(stage, share)

    def _draw(self, stage: str, share: float) -> None:
        if self.bar is None:
            from rich import progress
            from rich.console import Console

            self.bar = progress.Progress(
                "{task.description}",
                progress.BarColumn(),
                progress.TimeElapsedColumn(),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self.bar.add_task(stage, total=1.0)
            self.bar.start()
        task = self.bar.tasks[0]
        self.bar.update(task.id, description=stage, completed=max(task.completed, min(share, 0.99)))

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if self.bar is not None:
            self.bar.stop()
