"""The thesis's detectors: one for each kind of set, all on the same clouds."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import InputError
from faultbound.base.schemas import Strict
from faultbound.calibration.folds import Trained
from faultbound.calibration.learner import PlantMethod
from faultbound.charts.blocks import Block
from faultbound.charts.words import with_unit
from faultbound.methods.per_step import measures
from faultbound.methods.per_step.cloud import check_plain, simulator_of
from faultbound.methods.per_step.kernel import rank_steps
from faultbound.methods.per_step.nearest import hearing_of
from faultbound.methods.per_step.refit import Refitter, StepSet, refit_steps
from faultbound.methods.per_step.samples import Samples, Sampling, draw_samples
from faultbound.plant.belief import Belief, first_belief
from faultbound.plant.simulation import healthy_steps
from faultbound.preprocess.history import History
from faultbound.scoring.method import Setting
from faultbound.sets import recipes
from faultbound.sets.shapes.bumps import KERNELS

# A method's volume is the median over this many steps, each reached through so many rows.
_VOLUME_STEPS, _VOLUME_LEAD_IN = 5, 6
_ROWS_BEFORE_A_PICTURE = 20


class CloudOptions(Strict):
    """`samples` is the size of the training cloud, and of the calibration cloud."""

    samples: int = Field(default=500, ge=40, le=100_000)
    sampling: Sampling = "noise"


class FlexibleOptions(CloudOptions):
    """Either of these costs a refit on every row."""

    tune: bool = False
    whiten: bool = False


class PerStep(PlantMethod[Samples]):
    """Scores are above 1 outside the step's set. A set with a `form` is compiled, and any other is refitted."""

    Parameters = Samples
    # Whether the training cloud must reach as far as the calibration cloud. For sets that follow single samples
    # that is unsafe: gaps between the samples would then score higher than the calibration samples do.
    edged: ClassVar[bool] = False

    def __init__(self, setting: Setting, options: Any) -> None:
        super().__init__(setting, options)
        check_plain(self.plant, self.name)

    @property
    def form(self) -> int | None:
        return None

    @property
    def score(self) -> Callable[..., None]:  # type: ignore[override]
        return refit_steps if self.form is None else rank_steps

    def train(self, history: History, folds: list[Flags]) -> Trained:
        self.options.check(len(self.plant.outputs))
        samples = draw_samples(self.setting, self.plant, self.options.samples, self.options.sampling, self.edged)
        return Trained([samples] * (len(folds) + 1), floor=1.0)

    def start(self, parameters: Samples) -> Belief:
        return first_belief(self.plant)

    def workspace(self, parameters: Samples) -> tuple[Any, ...]:
        refitter = self._refitter(parameters)
        if self.form is None:
            return refitter
        m, total = len(self.plant.outputs), parameters.training.shape[1]
        # By default, the median distance within a standard normal cloud (Wilson and Hilferty's approximation).
        width = getattr(self.options, "width", None) or (2 * m * (1 - 2 / (9 * m)) ** 3) ** 0.5
        points = np.full((m + 2, total), 1 / total, np.float32)
        nearest, query = (np.zeros(size, np.float32) for size in (getattr(self.options, "k", 1) or recipes.USUAL_K, m))
        cloud, frame, figure = np.zeros((m, total)), np.zeros((2, m)), np.zeros((m + 1, m))
        return measures.Workspace(
            refitter.simulator, refitter.hearing, self.form, width, cloud, frame, points, nearest, query, figure
        )

    def _refitter(self, parameters: Samples) -> Refitter:
        hearing = hearing_of(parameters, len(self.plant.states), len(self.plant.parameters), len(self.plant.outputs))
        return Refitter(simulator_of(self.plant, self.warm_up), hearing, self.options, self.setting)

    def step_sets(self, parameters: Samples, steps: Floats) -> Iterator[StepSet]:
        """The clouds and the set of each of these consecutive steps that can be judged."""
        refitter = self._refitter(parameters)
        belief, steps = self.start(parameters), np.array(steps, np.float64, order="C")
        found = (refitter.step(parameters, belief, steps, i) for i in range(len(steps)))
        return (step for step in found if isinstance(step, StepSet))

    def pictures(self, parameters: Samples, limit: float) -> list[Block]:
        from faultbound.charts.clouds import Cloud, cloud_picture

        steps = healthy_steps(self.plant, _ROWS_BEFORE_A_PICTURE, "nominal", self.setting.seed)
        if not (found := list(self.step_sets(parameters, steps))):
            raise InputError("None of its rows could be judged.")
        step = found[-1]
        names = [with_unit(f"{s.name} residual", s.unit) for s in self.setting.signals[-len(step.read) :]]
        cloud = Cloud(step.training, names, step.bound.scores, step.bound.limit, reading=np.zeros(len(names)))
        caption = (
            "One simulated step. Each point is what a healthy plant within the tolerances could have read, less the "
            "reading. The row is healthy if the set holds the reading. Every row gets a set of its own."
        )
        return [cloud_picture("A residual cloud inside its bounding set", caption, cloud)]

    def volume(self, parameters: Samples, limit: float, history: History) -> float | None:
        """Of a typical step's set. Where logs have raised the limit, the verdicts are no longer that set's."""
        if limit > 1:
            return None
        starts = np.linspace(0, len(history.values), _VOLUME_STEPS, endpoint=False).astype(int)
        spans = (history.values[start : start + self.warm_up + _VOLUME_LEAD_IN] for start in starts)
        last = [step for span in spans for step in [*self.step_sets(parameters, span)][-1:] if step.read.all()]
        volumes = [volume for step in last if (volume := step.bound.rough_volume())]
        return float(np.median(volumes)) if volumes else None


class Box(PerStep):
    name = "box"

    class Options(CloudOptions, recipes.BoxRecipe): ...

    form = measures.BOX


class Ball(PerStep):
    name = "ball"

    class Options(CloudOptions, recipes.BallRecipe): ...

    form = measures.BALL


class Ellipsoid(PerStep):
    name = "ellipsoid"

    class Options(CloudOptions, recipes.EllipsoidRecipe): ...

    form = measures.ELLIPSOID


class KNN(PerStep):
    """It has no local score, whose highest values need not be among the noisiest samples that set the limit."""

    name = "knn"

    class Options(FlexibleOptions, recipes.PlainKNNRecipe): ...

    @property
    def form(self) -> int | None:
        return None if self.options.tune or self.options.whiten else measures.KNN


class Parzen(PerStep):
    name = "parzen"

    class Options(FlexibleOptions, recipes.ParzenRecipe): ...

    @property
    def form(self) -> int | None:
        return None if self.options.tune or self.options.whiten else KERNELS.index(self.options.kernel)


class OneClassSVM(PerStep):
    name = "ocsvm"

    class Options(FlexibleOptions, recipes.SVMRecipe): ...


class Superlevel(PerStep):
    name = "superlevel"

    class Options(FlexibleOptions, recipes.SuperlevelRecipe): ...

    edged = True
