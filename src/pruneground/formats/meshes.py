"""What the mesh formats share: textures, materials, and joining parts into one scan."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pruneground.base.errors import InputError
from pruneground.geometry.arrays import Bytes, Floats, Ints
from pruneground.geometry.paint import UNPAINTED, Paint, multiplied
from pruneground.geometry.scan import Declared, Scan, as_bytes, check_count

# Of the others that Pillow knows, some are decoded by running another program.
IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "PPM", "TGA")
_LONGEST_SIDE = 4096  # pixels; a room's faces are sampled more coarsely than that
WHITE = np.full(3, 255, np.uint8)


@dataclass(frozen=True)
class Part:
    """Points that are in the file's frame already, with any triangles between them.

    Attributes:
        rgb: (N, 3) vertex colours.
        images: (F,) or one for all: each face's place in the `Palette`, or -1.
        uv: (F, 3, 2) each corner's place in its texture, from the bottom left.
        tints: (F, 3, 3) or (F, 1, 3) colours of the corners, by which the image is multiplied.
    """

    xyz: Floats
    faces: Ints = field(default_factory=lambda: np.zeros((0, 3), int))
    rgb: Floats | Bytes | None = None
    images: Ints | int = -1
    uv: Floats | None = None
    tints: Bytes | None = None


class Palette:
    """A model's textures and flat colours, each held once."""

    def __init__(self) -> None:
        self._images: list[Bytes] = []
        self._places: dict[object, int | None] = {}
        self._textures: set[int] = set()
        self._tints: dict[int, Bytes] = {}
        self._unread: list[str] = []

    def flat(self, pixel: Bytes) -> int:
        """Return the place of a colour."""
        if (place := self._places.get(key := pixel.tobytes())) is None:
            place = self._places[key] = len(self._images)
            self._images.append(pixel.reshape(1, 1, 3))
        return place

    def texture(self, name: str, read: Callable[[], bytes | None]) -> int | None:
        """Return the place of an image, or None if it is missing or cannot be decoded."""
        if name not in self._places:
            try:
                with Image.open(io.BytesIO(read() or b""), formats=IMAGE_FORMATS) as image:
                    image.draft("RGB", (_LONGEST_SIDE, _LONGEST_SIDE))
                    self._places[name] = self.picture(image)
            except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
                self._places[name] = None
                self.lacks(name)
        return self._places[name]

    def picture(self, image: Image.Image) -> int:
        """Return the place of an open image."""
        smaller = image.convert("RGB").reduce(-(-max(image.size) // _LONGEST_SIDE))
        return self._added(np.asarray(smaller))

    def tinted(self, texture: int, tint: Bytes) -> int:
        """Return the place of a texture that is multiplied by a colour."""
        if (tint == WHITE).all():
            return texture
        self._tints[place := self._added(self._images[texture])] = tint
        return place

    def _added(self, texture: Bytes) -> int:
        self._textures.add(len(self._images))
        self._images.append(texture)
        return len(self._images) - 1

    def lacks(self, name: str) -> None:
        """Note a file that could not be used."""
        self._unread.append(name[:80])

    def joined(self, parts: Sequence[Part], declared: Declared) -> Scan:
        """Return the parts as one scan, painted from this palette."""
        parts = [part for part in parts if len(part.xyz)]
        if not parts:
            raise InputError("the scan holds no points")
        check_count(sum(len(part.faces) for part in parts), "faces")
        if any(
            len(p.faces) and not 0 <= p.faces.min() <= p.faces.max() < len(p.xyz) for p in parts
        ):
            raise InputError("a face refers to a point that the scan does not hold")
        starts = np.cumsum([0, *(len(part.xyz) for part in parts)])
        faces = np.concatenate(
            [p.faces.astype(int) + n for p, n in zip(parts, starts, strict=False)]
        )
        images = np.concatenate([np.broadcast_to(p.images, len(p.faces)) for p in parts])
        rgb = np.concatenate([_vertex_colours(part) for part in parts])
        has_vertex_colours, paint = any(part.rgb is not None for part in parts), None
        if (images >= 0).any():
            uv = [np.zeros((len(p.faces), 3, 2)) if p.uv is None else p.uv for p in parts]
            corners = np.nan_to_num(np.concatenate(uv).clip(-1e6, 1e6)).astype(np.float32)
            paint = Paint(tuple(self._images), images, corners, self._corner_tints(parts, images))
            rgb = paint.on_vertices(rgb, faces)
        is_textured = bool(np.isin(images, list(self._textures)).any())
        is_varied = has_vertex_colours or is_textured or any(p.tints is not None for p in parts)
        declared = replace(declared, has_flat_colours=not is_varied)
        if self._unread:
            more = f" and {len(self._unread) - 1} more" * (len(self._unread) > 1)
            note = f"Missing from the model's folder, or unreadable: {self._unread[0]}{more}."
            declared = replace(declared, notes=(note,))
        xyz = np.concatenate([part.xyz for part in parts])
        scan = Scan.from_arrays(
            xyz, rgb if paint or has_vertex_colours else None, faces, copy=False
        )
        return replace(scan, paint=paint, declared=declared)

    def _corner_tints(self, parts: Sequence[Part], images: Ints) -> Bytes | None:
        if not self._tints and all(part.tints is None for part in parts):
            return None
        # The extra row is for the faces without an image.
        of_image = np.array([self._tints.get(n, WHITE) for n in range(len(self._images) + 1)])
        own = [
            np.broadcast_to(WHITE if p.tints is None else p.tints, (len(p.faces), 3, 3))
            for p in parts
        ]
        return multiplied(np.concatenate(own), of_image[images, None])


def _vertex_colours(part: Part) -> Bytes:
    if part.rgb is None:
        return np.full((len(part.xyz), 3), UNPAINTED, np.uint8)
    return as_bytes(part.rgb[:, :3])


def with_face_colours(part: Part, palette: Palette, colours: NDArray[Any]) -> Part:
    """Give (F, 3) colours to the faces without an image, unless the vertices have real ones."""
    # Exporters fill the colour fields of the vertices with one value.
    if part.rgb is not None and (part.rgb != part.rgb[0]).any():
        return part
    is_bare = np.broadcast_to(part.images, len(part.faces)) < 0
    images = np.where(is_bare, palette.flat(WHITE), part.images)
    tints = np.where(is_bare[:, None], as_bytes(colours), WHITE)[:, None]
    return replace(part, images=images, tints=tints) if is_bare.any() else part


def fanned(sizes: Ints) -> Ints:
    """Return the triangles of polygons with these many corners, as places among all the corners."""
    counts = np.maximum(sizes - 2, 0)
    first = np.repeat(np.cumsum(sizes) - sizes, counts)
    step = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.column_stack([first, first + step + 1, first + step + 2])


def diffuse_tint(colour: Bytes) -> Bytes:
    """Return what an MTL's colour does to its texture. Exporters fill it with black or any grey."""
    return colour if np.ptp(colour) else WHITE


def placed(xyz: Floats, matrix: Floats) -> Floats:
    """Apply a 4x4 transform to (N, 3) points."""
    return xyz @ matrix[:3, :3].T + matrix[:3, 3]
