"""The JSON of the HTTP service and the MCP server, as they describe it to their callers."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from pruneground.language.dialogue import MOST_EARLIER
from pruneground.language.tags import Intent
from pruneground.language.words import MAX_CHARACTERS
from pruneground.scene import Scene

_EXAMPLE = "the chair by the window"

Triple = Annotated[list[float], Field(min_length=3, max_length=3)]
Sentence = Annotated[
    str,
    Field(
        min_length=1,
        max_length=MAX_CHARACTERS,
        description="The object meant, in English.",
        examples=[_EXAMPLE],
    ),
]
Viewpoint = Annotated[
    list[float] | None,
    Field(
        min_length=3,
        max_length=4,
        description="The speaker's x, y and z, and optionally their heading in degrees.",
        examples=[None],
    ),
]


After = Annotated[
    list[Annotated[str, Field(min_length=1, max_length=MAX_CHARACTERS)]],
    Field(
        max_length=MOST_EARLIER,
        description='The sentences so far, oldest first, for "the other one" or "it".',
        examples=[[]],
    ),
]


class Question(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # In a URL, the OpenAPI page fills in `example` and ignores `examples`.
    query: Annotated[Sentence, Field(json_schema_extra={"example": _EXAMPLE})]
    viewpoint: Viewpoint = None
    after: After = []


Label = Annotated[str, Field(min_length=1, max_length=100, examples=["reading lamp"])]


class Renaming(BaseModel):
    model_config = ConfigDict(extra="forbid")

    label: Label


class NewMap(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, Field(min_length=1, max_length=100)] = "map"
    up: str | None = Field(
        None, max_length=100, description="In the poses' frame; found if left out.", examples=["z"]
    )


class Frame(BaseModel):
    up: Triple
    metres_per_unit: float


class Aabb(BaseModel):
    center: Triple
    size: Triple


class Box(Aabb):
    rotation: list[Triple] = Field(description="Its columns are the box's axes; the last is up.")


class Named(BaseModel):
    id: int | str
    label: str


class Room(BaseModel):
    id: int
    kind: str | None = Field(description='Such as "kitchen", if its contents tell.')


class Goal(BaseModel):
    position: Triple
    forward: Triple


class Match(Named):
    score: float
    box: Box
    aabb: Aabb
    facing: Triple | None = Field(description="The direction out of its front, if it has one.")
    anchors: list[Named]
    room: Room
    goal: Goal | None = Field(description="Free floor from which a robot can see and reach it.")


class Description(BaseModel):
    target: str
    attributes: list[str]
    anchors: list[str]
    statements: list[str]


class Pruned(BaseModel):
    """Coordinates are in the scan's own frame and unit."""

    query: str
    found: bool
    region: Box
    frame: Frame
    notes: list[str]


class Result(Pruned):
    """Coordinates are in the scan's own frame and unit."""

    all: bool = Field(description="Whether every match is meant, and not just the first.")
    matches: list[Match] = Field(
        description="Best first. If nothing was found, the nearest misses."
    )
    description: Description
    intent: Intent = Field(description='"none" is a sentence about nothing in the room.')
    count: int = Field(description="How many objects are meant.")
    destination: "Result | None" = Field(description='For "put X on Y", the answer for Y.')
    ignored: list[str] = Field(description="The words that the answer does not honour.")
    follows: list[str] = Field(description="The earlier sentences that it was read against.")


class Objects(BaseModel):
    objects: list[Match]


class GraphRoom(Room):
    box: Box
    opens_on: list[int]


class Link(BaseModel):
    subject: int | str
    relation: str = Field(description='"on", "in", "above" or "next to".')
    anchor: int | str


class Graph(Objects):
    frame: Frame
    rooms: list[GraphRoom]
    relations: list[Link]


class Brief(Named):
    score: float
    aabb: Aabb


class Listing(BaseModel):
    total: int
    objects: list[Brief]


class Listed(BaseModel):
    id: str
    name: str


class Opened(Listed):
    rooms: int
    objects: int
    frame: Frame
    notes: list[str]


class Problem(BaseModel):
    detail: str


def opened(identifier: str, name: str, scene: Scene) -> dict[str, Any]:
    """Return what `Opened` describes."""
    return {
        "id": identifier,
        "name": name,
        "rooms": len(scene.building.rooms),
        "objects": len(scene.objects),
        "frame": scene.prepared.frame.to_dict(),
        "notes": list(scene.building.notes),
    }
