"""A VLM that is a folder: requests are written to it, and replies are read from it."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path

from pruneground.base.output import make_folder, replacing
from pruneground.stages.vlm import VlmReply, VlmRequest

_PIXELS_PER_TOKEN, _LETTERS_PER_TOKEN = 28**2, 4


class UnansweredError(Exception):
    """The request is in the folder, and its reply is not there yet."""


@dataclass
class SavedRequests:
    """The reply to `requests/NAME.txt` is `replies/NAME.json`. A name is a hash of the request.

    Attributes:
        tokens: For each reply that was read, about how many tokens it and its request hold.
        sentences: The last line of each of those requests, which quotes its sentence.
        unanswered: How often a reply was missing.
    """

    folder: Path
    name: str = "saved requests"
    tokens: list[int] = field(default_factory=list)
    sentences: set[str] = field(default_factory=set)
    unanswered: int = 0

    def ask(self, request: VlmRequest) -> VlmReply:
        prefix, schema = request.prefix, json.dumps(request.schema)
        name = hashlib.sha256(f"{prefix.digest} {request.question} {schema}".encode()).hexdigest()
        waiting = self.folder / "requests" / f"{name[:10]}.txt"
        reply = self.folder / "replies" / f"{name[:10]}.json"
        if not reply.exists():
            for part in ("requests", "replies", "images"):
                make_folder(self.folder / part)
            lines = [prefix.instructions, *self._images(request), request.question]
            with replacing(waiting) as file:
                file.write("\n".join([*lines, f"The reply's schema: {schema}\n"]).encode())
            self.unanswered += 1
            raise UnansweredError(waiting)
        waiting.unlink(missing_ok=True)
        text = reply.read_text("utf-8-sig")
        letters = len(prefix.instructions + request.question + text)
        pixels = sum(image.width * image.height for image in prefix.images)
        self.tokens.append(letters // _LETTERS_PER_TOKEN + pixels // _PIXELS_PER_TOKEN)
        self.sentences.add(request.question.splitlines()[-1])
        return VlmReply(text)

    def _images(self, request: VlmRequest) -> list[str]:
        lines = []
        for number, image in enumerate(request.prefix.images, 1):
            name = f"images/{hashlib.sha256(image.tobytes()).hexdigest()[:10]}.png"
            if not (self.folder / name).exists():
                with replacing(self.folder / name) as file:
                    image.save(file, "PNG", compress_level=1)
            lines.append(f"Image {number}: {name}")
        return lines
