"""Usage: launch.py EXTRAS [MODULE ARGUMENT...]

Installs this checkout with those extras in .venv, if need be, and runs a module there. The scripts
beside it call it. Any Python can read it, so that one that is too old can say so.
"""

import os
import shutil
import subprocess
import sys

OLDEST = 3, 11
ROOT = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
VENV = os.path.join(ROOT, ".venv")
PYTHON = os.path.join(VENV, *(("Scripts", "python.exe") if os.name == "nt" else ("bin", "python")))


def read(path):
    if not os.path.exists(path):
        return None
    with open(path, "rb") as file:
        return file.read()


def quietly(*command):
    """With nothing of the user's input taken, and nothing added to their output."""
    with open(os.devnull) as nothing:
        return subprocess.call(command, stdin=nothing, stdout=sys.stderr, cwd=ROOT) == 0


def make_environment():
    if sys.version_info < OLDEST:
        sys.exit(
            "keenmeans needs Python %d.%d or later, and this is %d.%d. "
            "Set PYTHON to a newer one." % (OLDEST + sys.version_info[:2])
        )
    is_new, is_made = not os.path.exists(VENV), False
    try:
        is_made = quietly(sys.executable, "-m", "venv", VENV)
    finally:
        if is_new and not is_made:
            shutil.rmtree(VENV, ignore_errors=True)
    if not is_made:
        sys.exit("Python could not make the environment .venv.")


def install(extras):
    stamp, project = os.path.join(VENV, "installed-" + extras), os.path.join(ROOT, "pyproject.toml")
    if read(stamp) == read(project) and os.path.exists(PYTHON):
        return
    is_usable = "import pip, sys; sys.exit(sys.version_info < %r)" % (OLDEST,)
    if not (os.path.exists(PYTHON) and quietly(PYTHON, "-c", is_usable)):
        make_environment()
    sys.stderr.write("Installing keenmeans[%s] in .venv\n" % extras)
    if not quietly(PYTHON, "-m", "pip", "install", "--quiet", "--editable", ".[%s]" % extras):
        sys.exit("pip could not install keenmeans.")
    shutil.copyfile(project, stamp)


def run(arguments):
    command = [PYTHON, "-m"] + arguments
    if os.name != "nt":
        os.execv(PYTHON, command)
    try:  # Windows cannot hand a process over
        sys.exit(subprocess.call(command))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    install(sys.argv[1])
    if sys.argv[2:]:
        run(sys.argv[2:])
