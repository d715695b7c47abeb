"""What a method must provide. Reading, the limit, statuses, events, saving and live use are done for it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np

from faultbound.base.arrays import Flags, Floats, Records
from faultbound.base.progress import track
from faultbound.base.schemas import Strict
from faultbound.logs.history import History
from faultbound.logs.schema import Signal
from faultbound.plant.definition import Definition

# A method's word on a step. With JUDGED, the pipeline compares the score with the limit.
JUDGED, WARMING_UP, NO_DATA, CANNOT_JUDGE = range(4)

# `fault` indexes `Method.faults` and `seen_by` indexes `Method.views`. Both stay -1 unless a method sets them.
MARK = np.dtype([("score", "f8"), ("status", "i8"), ("fault", "i8"), ("seen_by", "i8")])


class Scores(NamedTuple):
    """Where a kernel writes, with one row for each step. The causes are the signals, then `Method.suspects`."""

    marks: Records  # (steps,) of MARK. A higher score is worse.
    weights: Floats  # (steps, causes) each cause's part of the blame; needed only above the limit
    expected: Floats  # (steps, causes) the healthy value in the log's units, or NaN; at least above the limit
    extras: Floats  # (steps, details + suspects) the `details`, then the estimated value of each suspect


@dataclass(frozen=True)
class Setting:
    """What is known of the job, at fit and after loading alike. `far` is a share of rows."""

    signals: tuple[Signal, ...]  # for a plant: its inputs, then its outputs
    plant: Definition | None
    faults: tuple[str, ...]  # label k + 1 is faults[k]
    period: float | None
    far: float
    confidence: float
    seed: int


T = TypeVar("T")
P = TypeVar("P", bound=tuple[Any, ...])


class Method(ABC, Generic[P]):
    """One way to score steps.

    All that it learns is in its parameters: a NamedTuple of numbers, arrays and further NamedTuples. They are
    saved without pickle. An array's annotation gives its shape, as in `Annotated[Floats, "signals modes"]`,
    and an array of indices adds their bound, as in `Annotated[Ints, "nodes", "<nodes"]`. Loading checks both,
    because kernels do not (see `base.records`).

    `score(parameters, state, workspace, steps, scores, limit, count)` is one function, usually a kernel, that
    scores the first `count` rows of `steps`. Missing cells are NaN. It must give the same results however the
    rows are cut into blocks. `limit` is infinite while none is known.
    """

    Parameters: ClassVar[type[Any]]
    Options: ClassVar[type[Strict]] = Strict
    score: ClassVar[Callable[..., None]]
    # Further columns of the rows, and the names of the parts of the method that can see a fault.
    details: ClassVar[tuple[str, ...]] = ()
    views: ClassVar[tuple[str, ...]] = ()
    # Where the score is the highest of some details: those in which a trend shows more clearly than in the score.
    trended: ClassVar[tuple[str, ...]] = ()
    # How many blocks of time are held out in turn to set the limit, and how many earlier steps warm each up.
    folds: ClassVar[int] = 10
    lead_in: ClassVar[int] = 200
    # Whether scores depend on the limit, so that it takes a second pass with a trial one.
    uses_limit: ClassVar[bool] = False

    def __init__(self, setting: Setting, options: Any) -> None:
        self.setting = setting
        self.options = options
        self._derived: tuple[P, Any] | None = None

    @property
    def scoring(self) -> Callable[..., None]:
        """`score`, unless the options call for another function."""
        return type(self).score

    @property
    def suspects(self) -> dict[str, str]:
        """What can be blamed besides the signals, each with its unit."""
        return {}

    @property
    def faults(self) -> tuple[str, ...]:
        """The names that a kernel can give to a fault."""
        return self.setting.faults

    @property
    def miss_cost(self) -> float | None:
        """With labels: how many false alarms a missed row is worth. None seeks the best F1, and infinity the
        lowest limit that `far` and `own_limit` allow."""
        return None

    def sizes(self) -> dict[str, int]:
        """The lengths that the parameters' shapes must agree with."""
        sizes = {"signals": len(self.setting.signals), "faults": len(self.faults)}
        if plant := self.setting.plant:
            sizes |= {name: len(getattr(plant, name)) for name in ("states", "parameters", "inputs", "outputs")}
        return sizes

    def tuned(self, history: History) -> Self:
        """This method, with the choices made that all the folds share. They must not be needed after `train`."""
        return self

    @abstractmethod
    def train(self, history: History) -> P:
        """Learn from these rows only: the limit is set on others. A plant's history may be empty."""

    def train_folds(self, history: History, folds: list[Flags]) -> list[P]:
        """The parameters without each fold in turn, and then with all. Override it where they share work."""
        nothing = np.zeros(len(history.values), dtype=np.bool_)
        return [self.train(history.where(~fold)) for fold in track([*folds, nothing], "Training")]

    def adjusted(self, parameters: list[P], details: Floats, history: History) -> list[P]:
        """The parameters of each fold and of the final fit, given the held-out `details` of each step."""
        return parameters

    def own_limit(self, parameters: P) -> float | None:
        """A limit that keeps the promise without any log, as equations can give. Logs may only raise it."""
        return None

    def findings(self, parameters: P, limit: float) -> list[str]:
        """Sentences for the user on what the fit learned."""
        return []

    def volume(self, parameters: P, limit: float, history: History) -> float | None:
        """The volume of the readings that count as healthy, in the log's units, where the method has one."""
        return None

    def start(self, parameters: P) -> tuple[Any, ...]:
        """The memory before the first step: arrays, in tuples. A restart copies these values back in."""
        return ()

    def workspace(self, parameters: P) -> tuple[Any, ...]:
        """Scratch, and whatever is derived from the parameters. It is never saved, and holds no memory."""
        return ()

    def derived(self, parameters: P, derive: Callable[[P], T]) -> T:
        """For `workspace`: what is costly to derive and is only read, kept for the next scorer of these parameters."""
        kept = self._derived
        if kept is None or kept[0] is not parameters:
            kept = self._derived = parameters, derive(parameters)
        found: T = kept[1]
        return found
