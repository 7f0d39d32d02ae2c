"""What the mesh formats share: textures, materials, and joining parts into one scan."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from pruneground.errors import InputError
from pruneground.geometry.arrays import Bytes, Floats, Ints
from pruneground.geometry.paint import Paint
from pruneground.geometry.scan import Declared, Scan, as_bytes, check_count

# Of the others that Pillow knows, some are decoded by running another program.
IMAGE_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF", "PPM", "TGA")
_LONGEST_SIDE = 4096  # pixels; a room's faces are sampled more coarsely than that
_UNPAINTED = 190


@dataclass(frozen=True)
class Part:
    """Points that are in the file's frame already, with any triangles between them.

    Attributes:
        rgb: (N, 3) vertex colours.
        images: (F,) or one for all: each face's place in the `Palette`, or -1.
        uv: (F, 3, 2) each corner's place in its texture, from the bottom left.
    """

    xyz: Floats
    faces: Ints = field(default_factory=lambda: np.zeros((0, 3), int))
    rgb: Floats | Bytes | None = None
    images: Ints | int = -1
    uv: Floats | None = None


class Palette:
    """A model's textures and flat colours, each held once."""

    def __init__(self) -> None:
        self._images: list[Bytes] = []
        self._places: dict[object, int | None] = {}
        self._textures: set[int] = set()
        self._unread: list[str] = []

    def flat(self, rgb: ArrayLike) -> int:
        """Return the place of a colour given from 0 to 1."""
        pixel = np.rint(np.nan_to_num(np.array(rgb, float)).clip(0, 1) * 255).astype(np.uint8)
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
        self._textures.add(len(self._images))
        self._images.append(np.asarray(smaller))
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
            paint = Paint(tuple(self._images), images, corners)
            rgb = paint.on_vertices(rgb, faces)
        is_textured = bool(np.isin(images, list(self._textures)).any())
        declared = replace(declared, has_flat_colours=not (has_vertex_colours or is_textured))
        if self._unread:
            more = f" and {len(self._unread) - 1} more" * (len(self._unread) > 1)
            note = f"Missing from the model's folder, or unreadable: {self._unread[0]}{more}."
            declared = replace(declared, notes=(note,))
        xyz = np.concatenate([part.xyz for part in parts])
        scan = Scan.from_arrays(
            xyz, rgb if paint or has_vertex_colours else None, faces, copy=False
        )
        return replace(scan, paint=paint, declared=declared)


def _vertex_colours(part: Part) -> Bytes:
    if part.rgb is None:
        return np.full((len(part.xyz), 3), _UNPAINTED, np.uint8)
    return as_bytes(part.rgb[:, :3])


def fanned(sizes: Ints) -> Ints:
    """Return the triangles of polygons with these many corners, as places among all the corners."""
    counts = np.maximum(sizes - 2, 0)
    first = np.repeat(np.cumsum(sizes) - sizes, counts)
    step = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.column_stack([first, first + step + 1, first + step + 2])


def from_linear(light: ArrayLike) -> Floats:
    """Turn linear colours from 0 to 1 into sRGB, as a photo holds them."""
    values = np.nan_to_num(np.asarray(light, np.float32)).clip(0, 1)
    return np.where(values < 0.0031308, 12.92 * values, 1.055 * values ** (1 / 2.4) - 0.055)


def placed(xyz: Floats, matrix: Floats) -> Floats:
    """Apply a 4x4 transform to (N, 3) points."""
    return xyz @ matrix[:3, :3].T + matrix[:3, 3]
