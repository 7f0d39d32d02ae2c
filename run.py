"""Set up .venv with the locked versions, then run something in it.

python run.py demo              or any other pruneground command
python run.py test [ARG...]     the tests
python run.py install EXTRA...  add extras, such as train or lint
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
# ONNX Runtime has no build for a later one yet.
OLDEST, NEWEST = (3, 12), tuple(map(int, (ROOT / ".python-version").read_text().split(".")))


def install(extras: list[str]) -> None:
    """Install the package with these extras, unless it is there and up to date."""
    requirements = b"".join(
        (ROOT / n).read_bytes() for n in ("pyproject.toml", "requirements.lock")
    )
    version = hashlib.sha256(requirements + bytes(ROOT)).hexdigest()[:16]
    stamps = [ENVIRONMENT / f"installed-{name}-{version}" for name in ("core", *extras)]
    if all(stamp.exists() for stamp in stamps):
        return
    print("Installing into .venv; this takes a minute or two.", file=sys.stderr)
    if not stamps[0].exists():
        venv.create(ENVIRONMENT, with_pip=True)
    package = f".[{','.join(extras)}]" if extras else "."
    command = [PYTHON, "-m", "pip", "install", "-q", "-c", "requirements.lock", "-e", package]
    if subprocess.call(command, cwd=ROOT, stdout=sys.stderr):
        sys.exit(2)
    for stamp in stamps:
        stamp.touch()


def main(arguments: list[str]) -> int:
    if not OLDEST <= sys.version_info[:2] <= NEWEST:
        name = "python{}.{}".format(*NEWEST)
        if not (other := shutil.which(name)):
            print(
                "PruneGround needs Python {}.{} to {}.{}.".format(*OLDEST, *NEWEST), file=sys.stderr
            )
            return 2
        return subprocess.call([other, __file__, *arguments])
    if arguments[:1] == ["install"]:
        install(arguments[1:])
        return 0
    if arguments[:1] == ["test"]:
        install(["test"])
        return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    install([])
    return subprocess.call([PYTHON, "-m", "pruneground", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
