"""Generate a data folder of homes and offices that owes nothing to any data set."""

import json
import shutil
from pathlib import Path

from pruneground.base.errors import InputError
from pruneground.base.output import replacing
from pruneground.base.threads import in_parallel
from pruneground.research.evaluation.tables import SPLITS
from pruneground.research.training.homes.folder import object_rows, write_points, write_tables
from pruneground.research.training.homes.scanning import scanned
from pruneground.research.training.homes.speaking import Row
from pruneground.research.training.rooms.catalogue import Catalogue
from pruneground.research.training.run import Run

SCENES = 2400
_WITH_POINTS = 3  # one scene in this many; the rest are scanned coarsely, for their boxes
_FINE, _COARSE = 0.022, 0.045  # metres between points


def generated_homes(furniture: Path, run: Run) -> Path:
    """Return the folder, which is made once in a run's `work`."""
    if not (libraries := sorted(furniture.glob("*.sh3f"))):
        raise InputError(
            f"{furniture} has no .sh3f files; install Debian's sweethome3d-furniture,"
            " or name their folder with --furniture"
        )
    if not ((root := run.work / "homes") / SPLITS).exists():
        run.check_free_for()
        (root / "furniture").mkdir(parents=True, exist_ok=True)
        for library in libraries:
            shutil.copyfile(library, root / "furniture" / library.name)
        write_tables(root, homes(root, run.scaled(SCENES), _WITH_POINTS, run), run.progress)
    return root


def homes(root: Path, count: int, with_points: int, run: Run) -> list[list[Row]]:
    """Return each scene's objects, and write the points of one in every `with_points`."""
    catalogue = Catalogue(root / "furniture", run.work / "furniture.npz")
    (root / "scans" / "train").mkdir(parents=True, exist_ok=True)

    def made(number: int) -> list[Row]:
        scene, has_points = f"home{number:04}_00", number % with_points == 0
        if not (saved := root / "scans" / "train" / f"{scene}.json").exists():
            scan = scanned(number, catalogue, _FINE if has_points else _COARSE)
            if has_points:
                write_points(root, scene, scan)
            with replacing(saved) as file:
                file.write(json.dumps(object_rows(scene, scan)).encode())
        run.progress("Generating rooms", number / count)
        return json.loads(saved.read_bytes())

    return in_parallel(made, range(count))
