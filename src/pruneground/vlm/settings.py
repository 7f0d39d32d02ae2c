"""The keywords that choose a VLM and say how to use it."""

from dataclasses import dataclass, fields
from typing import Literal, TypeAlias, TypedDict, get_args

from pruneground.errors import InputError
from pruneground.vlm import Vlm

Boxes: TypeAlias = Literal["pixels", "1000", "1000-yx"]
Rewrite: TypeAlias = Literal["augment", "simplify", "text"]


class VlmOptions(TypedDict, total=False):
    """The fields of `VlmSettings`, as keywords."""

    vlm: str | Vlm | None
    vlm_url: str | None
    vlm_boxes: Boxes | None
    vlm_views: int
    vlm_depth: bool
    vlm_margin: float
    vlm_rewrite: Rewrite


@dataclass(frozen=True, kw_only=True)
class VlmSettings:
    """How the paper's stages use a VLM.

    Attributes:
        vlm: A model's name or folder, or your own `Vlm`.
        vlm_url: The OpenAI-compatible server that runs it. Without one, it runs in this process.
        vlm_boxes: How it writes boxes, if its name does not tell.
        vlm_views: How many oblique views go with the top view, from 0 to 4.
        vlm_depth: Whether each oblique view comes with its depth map.
        vlm_margin: The share of its box's width and height that is added on each side.
        vlm_rewrite: Whether it restates the sentence and adds what it sees ("augment"), only
            restates it ("simplify"), or restates it without seeing the region ("text").
    """

    vlm: str | Vlm | None = None
    vlm_url: str | None = None
    vlm_boxes: Boxes | None = None
    vlm_views: int = 4
    vlm_depth: bool = True
    vlm_margin: float = 0.0
    vlm_rewrite: Rewrite = "augment"

    def __post_init__(self) -> None:
        if self.vlm is None and any(getattr(self, f.name) != f.default for f in fields(self)):
            raise InputError("the VLM's options need a model too; name one with --vlm")
        check_choice("box convention", self.vlm_boxes, (None, *get_args(Boxes)))
        check_choice("number of oblique views", self.vlm_views, (0, 1, 2, 3, 4))
        check_choice("rewrite", self.vlm_rewrite, get_args(Rewrite))
        if not 0 <= self.vlm_margin <= 10:
            raise InputError(f"the margin must be from 0 to 10, not {self.vlm_margin}")

    @property
    def obliques(self) -> tuple[int, ...]:
        """Which of the four oblique views are shown. Two face each other."""
        return (0, 2) if self.vlm_views == 2 else tuple(range(int(self.vlm_views)))


def check_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    """Refuse a value that is not among an option's choices."""
    if value not in choices:
        raise InputError(
            f"the {option} must be one of {', '.join(map(repr, choices))}, not {value!r}"
        )
