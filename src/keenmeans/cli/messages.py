"""Messages on standard error, in the command line's own terms."""

import re
import sys

from ..present.text import printable

_OPTIONS = re.compile(r"""\b(log|scale)=True|\bobjective=["']([\w-]+)["']""")


def say(message: str) -> None:
    """Print one line, with the library's options spelt as the command line's."""
    message = _OPTIONS.sub(lambda m: f"--{m[1]}" if m[1] else f"--objective {m[2]}", message)
    print(f"keenmeans: {printable(' '.join(message.splitlines()))}", file=sys.stderr)
