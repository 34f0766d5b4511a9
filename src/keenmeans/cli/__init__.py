"""The command line. It imports the solvers only once a command runs, so that help is quick."""

import os
import signal
import sys
from typing import NoReturn


class _WithoutPandas:
    """Arrow imports pandas wherever it is installed, which takes a quarter of a second."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("the command line does without pandas", name=name)


def _fail(message: object, status: int) -> NoReturn:
    from .messages import say

    say(message, "error: ")
    sys.exit(status)


def main(arguments: list[str] | None = None) -> None:
    from .app import app

    if arguments is None:
        sys.meta_path.insert(0, _WithoutPandas())
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that drafts are removed
    try:
        status = app(
            arguments or sys.argv[1:] or ["--help"], prog_name="keenmeans", standalone_mode=False
        )
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except OSError as error:
        cause = error.strerror or str(error)
        _fail(f"{error.filename}: {cause}" if error.filename else cause, 1)
    except (ValueError, TypeError, ImportError) as error:
        _fail(error, 1)
    except MemoryError:
        _fail("out of memory; convert the input to Parquet, which is read in smaller parts", 1)
    except Exception as error:
        if hasattr(error, "format_message"):  # a usage error, whose class Typer keeps private
            _fail(f"{error.format_message()} See --help.", 2)
        if isinstance(error.__cause__, KeyboardInterrupt) or "interrupted" in str(error).lower():
            sys.exit(130)
        if "pyarrow" in type(error).__module__:
            _fail(
                f"the input has a column of a type that cannot be handled ({str(error)[:100]})", 1
            )
        raise
    if status:
        sys.exit(status)
