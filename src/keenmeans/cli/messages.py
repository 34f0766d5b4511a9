"""Messages on standard error, in the command line's own terms."""

import contextlib
import sys
from collections.abc import Iterator

from ..base.errors import InputError, Setting
from ..present.text import printable


def flag_of(setting: Setting) -> str:
    flag, value = f"--{setting.option.replace('_', '-')}", setting.value
    flag += "-within" * (setting.option == "balance" and value is not True)
    value = [f"{name}={x:g}" for name, x in value.items()] if isinstance(value, dict) else value
    value = ",".join(map(str, value)) if isinstance(value, list) else value
    return flag if value is True else f"{flag} {value}"


def say(message: object, prefix: str = "") -> None:
    """Print one line, with the library's options spelt as the command line's."""
    text = str(message.respelt(Setting, flag_of) if isinstance(message, InputError) else message)
    print(f"keenmeans: {prefix}{printable(' '.join(text.splitlines()))}", file=sys.stderr)


@contextlib.contextmanager
def said_last() -> Iterator[list[object]]:
    """Holds messages back, so that they follow the result."""
    held: list[object] = []
    try:
        yield held
        sys.stdout.flush()
    finally:
        for message in held:
            say(message)
