"""What a set method saves. The `usual` row and the `sample` of healthy rows are its anchors, in the log's units."""

from typing import Annotated, NamedTuple, TypeAlias

from faultbound.base.arrays import Floats
from faultbound.sets.frame import Frame
from faultbound.sets.shapes.bumps import Bumps
from faultbound.sets.shapes.neighbours import Neighbours
from faultbound.sets.shapes.norm import Norm
from faultbound.sets.shapes.polynomial import Polynomial

Row: TypeAlias = Annotated[Floats, "signals"]
Rows: TypeAlias = Annotated[Floats, "rows signals"]


class NormModel(NamedTuple):
    frame: Frame
    shape: Norm
    usual: Row
    sample: Rows


class NeighboursModel(NamedTuple):
    frame: Frame
    shape: Neighbours
    usual: Row
    sample: Rows


class BumpsModel(NamedTuple):
    frame: Frame
    shape: Bumps
    usual: Row
    sample: Rows


class PolynomialModel(NamedTuple):
    frame: Frame
    shape: Polynomial
    usual: Row
    sample: Rows
