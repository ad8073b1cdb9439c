"""A backbone cut in two, after the last endpoint that its frozen layers reach."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras

from pairsight.backbones.build import named_variables


@dataclass(frozen=True)
class Halves:
    cut: str
    upper: keras.Model | None
    """From the map at `cut` to the later endpoints, with the backbone's own layers."""
    dtype: str

    def onwards(self, maps: Any, training: bool) -> dict[str, Any]:
        maps = keras.ops.cast(maps, self.dtype)
        return {self.cut: maps} | (self.upper(maps, training=training) if self.upper else {})


def cut_in_two(
    backbone: keras.Model, cuts: Sequence[str], wanted: Sequence[str], frozen: Callable[[str], bool]
) -> Halves | None:
    """`cuts` are outputs in network order, and none comes after a `wanted` one."""
    maps = backbone.output
    for cut in reversed(cuts):
        if all(map(frozen, named_variables(keras.Model(backbone.input, maps[cut])))):
            later = {name: maps[name] for name in wanted if name != cut}
            try:
                return Halves(
                    cut, keras.Model(maps[cut], later) if later else None, maps[cut].dtype
                )
            except ValueError:  # Later layers read more than this map, as NASNet's do.
                return None
    return None
