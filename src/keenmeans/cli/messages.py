"""Messages on standard error, in the command line's own terms."""

import sys

from ..base.errors import InputError, Setting
from ..present.text import printable


def _flag(setting: Setting) -> str:
    flag = f"--{setting.option.replace('_', '-')}"
    flag += "-within" * (setting.option == "balance" and setting.value is not True)
    value = ",".join(map(str, setting.value)) if isinstance(setting.value, list) else setting.value
    return flag if value is True else f"{flag} {value}"


def say(message: object, prefix: str = "") -> None:
    """Print one line, with the library's options spelt as the command line's."""
    text = str(message.respelt(Setting, _flag) if isinstance(message, InputError) else message)
    print(f"keenmeans: {prefix}{printable(' '.join(text.splitlines()))}", file=sys.stderr)
