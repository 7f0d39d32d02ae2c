"""The folder of a training run."""

import json
from dataclasses import dataclass
from pathlib import Path

from pruneground.base.errors import InputError
from pruneground.base.models import Models, Terms
from pruneground.base.output import replacing
from pruneground.base.progress import Progress

_RECORD = "run.json"


@dataclass(frozen=True)
class Run:
    """Where a recipe writes, and how long it trains.

    Attributes:
        output: The folder that receives the finished model.
        length: Scales the recipe's number of steps and examples.
        progress: Told of each step.
        terms: What its models will carry. Only models on such terms fill in for those it lacks.
        is_continued: Whether the detector starts from the open one.
        is_simulated: Whether all its rooms are generated, so that real ones will be harder.
    """

    output: Path
    length: float
    progress: Progress
    terms: Terms = Terms.NON_COMMERCIAL
    is_continued: bool = False
    is_simulated: bool = False

    @property
    def models(self) -> Models:
        """Those trained so far, and the package's for the rest."""
        return Models(self.output, self.terms)

    @property
    def work(self) -> Path:
        """The folder for checkpoints, curves and prepared examples."""
        folder = self.output / "work"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def claim(self, data_fingerprint: str) -> None:
        """Make sure that what is resumed was started on the same data, at the same length."""
        settings = {"data": data_fingerprint, "length": self.length}
        settings |= {"terms": self.terms, "is_continued": self.is_continued}
        self.check_free_for(settings)
        with replacing(self.work / _RECORD) as file:
            file.write(json.dumps(settings).encode())

    def check_free_for(self, settings: object = None) -> None:
        """Refuse a folder that another run has claimed. New data has no settings yet."""
        record = self.work / _RECORD
        if record.exists() and json.loads(record.read_bytes()) != settings:
            raise InputError(
                f"{self.output} holds a run with other data or other settings, or of an earlier"
                " version; train into a new folder"
            )

    def scaled(self, count: int) -> int:
        return max(2, round(count * self.length))

    def batch(self, size: int, least: int) -> int:
        """Return a batch's size. A short run learns more from small batches."""
        return max(round(size * min(self.length, 1) ** 0.5), least)
