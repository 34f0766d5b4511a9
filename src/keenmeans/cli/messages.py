"""Messages on standard error, in the command line's own terms."""

import sys

from ..base.errors import InputError, Setting
from ..present.text import printable


def _flag(setting: Setting) -> str:
    flag = f"--{setting.option.replace('_', '-')}"
    return flag if setting.value is True else f"{flag} {setting.value}"


def say(message: object, prefix: str = "") -> None:
    """Print one line, with the library's options spelt as the command line's."""
    text = str(message.respelt(Setting, _flag) if isinstance(message, InputError) else message)
    print(f"keenmeans: {prefix}{printable(' '.join(text.splitlines()))}", file=sys.stderr)
