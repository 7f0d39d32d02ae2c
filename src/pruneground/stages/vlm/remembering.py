"""Keep replies on disk, so that an evaluation resumes and no question is paid for twice."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass

from pruneground.base.caching import Cache
from pruneground.stages.vlm import Vlm, VlmReply, VlmRequest


@dataclass(frozen=True)
class Remembering:
    """A VLM behind the cache. `version` tells it from others of the same name."""

    vlm: Vlm
    version: str
    cache: Cache

    @property
    def name(self) -> str:
        return self.vlm.name

    def ask(self, request: VlmRequest) -> VlmReply:
        asked = [self.name, self.version, request.prefix.digest, request.question, request.schema]
        key = hashlib.sha256(json.dumps(asked).encode()).hexdigest()[:32]
        with suppress(ValueError, TypeError):
            return VlmReply(**json.loads(self.cache.read(entry := f"reply-{key}.json")))
        reply = self.vlm.ask(request)
        reply.json()  # prose often comes from a server's set-up, and must not outlast its repair
        self.cache.write(entry, json.dumps(asdict(reply)).encode())
        return reply
