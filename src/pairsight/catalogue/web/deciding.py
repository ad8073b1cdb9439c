"""The decisions that the page sends. Each names the revision that its maker saw."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from pairsight.catalogue import boxes, decisions
from pairsight.catalogue.store import Store

Number = Annotated[int, Field(ge=0, lt=1 << 62)]
Corners = tuple[float, float, float, float]


class OfSighting(BaseModel):
    kind: Literal["name", "new", "reject", "unclear", "keep", "side"]
    sighting: Number
    revision: Number
    text: str = ""

    def make(self, store: Store, who: str) -> int:
        if self.kind in ("unclear", "keep"):
            plain = decisions.keep if self.kind == "keep" else decisions.cannot_tell
            return plain(store, self.sighting, self.revision, who)
        worded = decisions.set_side if self.kind == "side" else getattr(decisions, self.kind)
        return worded(store, self.sighting, self.text, self.revision, who)


class OfMany(BaseModel):
    kind: Literal["bulk"]
    sightings: list[tuple[Number, str, Number]] = Field(min_length=1)

    def make(self, store: Store, who: str) -> int:
        return decisions.name_all(store, self.sightings, who)


class OfIndividual(BaseModel):
    kind: Literal["rename", "note", "split"]
    name: str
    revision: Number
    text: str = ""
    sightings: list[Number] = []

    def make(self, store: Store, who: str) -> int:
        if self.kind == "split":
            return decisions.split(store, self.name, self.sightings, self.text, self.revision, who)
        change = decisions.rename if self.kind == "rename" else decisions.note
        return change(store, self.name, self.text, self.revision, who)


class OfTwo(BaseModel):
    kind: Literal["merge", "apart"]
    names: tuple[str, str]
    revisions: tuple[Number, Number | None]

    def make(self, store: Store, who: str) -> int:
        change = decisions.merge if self.kind == "merge" else decisions.apart
        return change(store, *self.names, self.revisions, who)


class OfBox(BaseModel):
    kind: Literal["box", "separate"]
    box: Number
    revision: Number
    corners: Corners = (0, 0, 0, 0)

    def make(self, store: Store, who: str) -> int:
        if self.kind == "separate":
            return boxes.separate(store, self.box, self.revision, who)
        return boxes.correct(store, self.box, self.corners, self.revision, who)


class OfPhoto(BaseModel):
    kind: Literal["draw"]
    photo: Number
    frame: Number | None
    boxes: Number
    corners: Corners

    def make(self, store: Store, who: str) -> int:
        return boxes.draw(store, self.photo, self.frame, self.corners, self.boxes, who)


Request = Annotated[
    OfSighting | OfMany | OfIndividual | OfTwo | OfBox | OfPhoto, Field(discriminator="kind")
]
