"""Encode objects' portraits and crops, and phrases, each once."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from io import BytesIO
from typing import TYPE_CHECKING, cast
from weakref import WeakKeyDictionary

import numpy as np

from pruneground.base.caching import Cache
from pruneground.base.errors import needing
from pruneground.geometry.arrays import Bytes, Floats
from pruneground.geometry.objects import SceneObject
from pruneground.geometry.scan import Scan
from pruneground.perception.prepared import PreparedScan

if TYPE_CHECKING:
    from pruneground.perception.sight.encoder import Encoder

_VERSION = 2  # of the portraits and the phrases' wording
_DRAWN_SIDE = 504  # pixels of a textured view, of which the object fills under half


class Embeddings:
    """Keeps vectors in memory and, with `cache`, on disk. The model loads only for new ones."""

    def __init__(self, model: str, cache: Cache | None) -> None:
        self._model, self._cache = model, cache
        self._vectors: dict[str, Floats] = {}
        self._digests: WeakKeyDictionary[Scan, str] = WeakKeyDictionary()

    def of_phrases(self, phrases: Sequence[str]) -> Floats:
        """Return (phrases, width) unit vectors."""
        return self._kept(phrases, phrases, lambda new: self._encoder.phrases(new))

    def of_objects(
        self, scan: PreparedScan, objects: Sequence[SceneObject], rank: int = 0
    ) -> Floats:
        """Return (objects, width) unit vectors of portraits. The scan must have coloured points."""
        points = scan.points
        assert points is not None and points.rgb is not None

        def encode(new: Sequence[SceneObject]) -> Floats:
            from pruneground.perception.sight.portraits import portrait
            from pruneground.stages.vlm.views import Views

            model = Views.of(scan).model
            return self._encoder.pictures(
                [portrait(model, item.box, scan.room, rank) for item in new]
            )

        keys = [f"{self._digest(points)} {item.box.to_dict()}" + " +" * rank for item in objects]
        return self._kept(keys, objects, encode)

    def of_crops(
        self, scan: PreparedScan, objects: Sequence[SceneObject]
    ) -> dict[SceneObject, Floats]:
        """Return a unit vector for each of the objects that a photograph or texture shows."""
        from pruneground.perception.sight.crops import crop, squared
        from pruneground.stages.vlm.close_views import CloseViews

        points = scan.file_points
        assert points is not None
        keys = {o: f"{self._digest(points)} {o.box.to_dict()} photographed" for o in objects}
        crops: dict[SceneObject, Bytes | None] = {}
        for item in (o for o, key in keys.items() if key not in self._vectors):
            if not points.photographs:
                view = CloseViews.of(scan).view(item, _DRAWN_SIDE)
                crops[item] = squared(np.asarray(view.image), *view.corners)
            elif item.rows is not None:
                crops[item] = crop(points.photographs, points.xyz[item.rows])
        seen = [o for o, key in keys.items() if key in self._vectors or crops.get(o) is not None]
        vectors = self._kept(
            [keys[item] for item in seen],
            [crops.get(item) for item in seen],
            lambda new: self._encoder.pictures(cast("list[Bytes]", new)),
        )
        return dict(zip(seen, vectors, strict=True))

    def _digest(self, points: Scan) -> str:
        if points not in self._digests:
            assert points.rgb is not None
            self._digests[points] = hashlib.sha256(
                points.xyz.tobytes() + points.rgb.tobytes()
            ).hexdigest()
        return self._digests[points]

    def _kept[Item](
        self,
        keys: Sequence[str],
        items: Sequence[Item],
        encode: Callable[[Sequence[Item]], Floats],
    ) -> Floats:
        for key in {*keys} - self._vectors.keys():
            with suppress(ValueError, EOFError):
                content = self._cache.read(self._entry(key)) if self._cache else b""
                self._vectors[key] = np.load(BytesIO(content))
        new = {k: item for k, item in zip(keys, items, strict=True) if k not in self._vectors}
        for key, vector in zip(new, encode(list(new.values())) if new else (), strict=True):
            self._vectors[key] = vector
            if self._cache:
                np.save(entry := BytesIO(), vector)
                self._cache.write(self._entry(key), entry.getvalue())
        return np.array([self._vectors[key] for key in keys])

    def _entry(self, key: str) -> str:
        return hashlib.sha256(f"{_VERSION} {self._model} {key}".encode()).hexdigest()[:32] + ".npy"

    @cached_property
    def _encoder(self) -> "Encoder":
        return _shared_encoder(self._model)


@lru_cache(maxsize=1)
def _shared_encoder(model: str) -> "Encoder":
    with needing("open", "the open vocabulary"):
        from pruneground.perception.sight.encoder import Encoder
    return Encoder(model)
