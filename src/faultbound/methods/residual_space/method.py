"""The residual-space method: all the work is done at fit, and a step is only classified."""

from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.base.errors import InputError, listed
from faultbound.calibration.folds import Trained, train_each
from faultbound.calibration.learner import PlantMethod
from faultbound.charts.blocks import Block
from faultbound.methods.per_step.cloud import check_plain
from faultbound.methods.residual_space.classifier import Classifier, ResidualSpaceOptions, passes
from faultbound.methods.residual_space.coordinates import (
    COMPLETE,
    ENDS_INSIDE,
    STATUS,
    Locator,
    Memory,
    Places,
    first_memory,
    locate,
    locator_of,
    places_for,
)
from faultbound.methods.residual_space.fit import Training, logged_places, model_error
from faultbound.methods.residual_space.healthy import Sharp, healthy_plant
from faultbound.methods.residual_space.projection import project, projected
from faultbound.methods.residual_space.survey import reads_every_state
from faultbound.numerics.jit import kernel
from faultbound.numerics.lanes import LANES
from faultbound.preprocess.history import History
from faultbound.scoring.method import CANNOT_JUDGE, JUDGED, Scores, Setting

# Steps are located this many at a time, and then classified.
_CHUNK = 64
# Lower rates are too rare to sample, so they are reached by training on wider noise at this rate.
_LEAST_SAMPLED_RATE = 0.01
_EXAMPLE_SAMPLES = 500
# With 20 outputs and parameters, benchmarks/residual_dimensions.py misses a tenth of its fault; with 32, all of it.
_MOST_WATCHED, _MOST_STATES = 20, 100
# The user is told when sharp steps need a radius this many times the usual one.
_BLUNT_FROM = 1.5
# A wild logged residual is cut to this, whose square single precision can hold.
_FARTHEST = 1e6
# An observer that has yet to find the unmeasured states gives wild clouds, which would widen the set for all steps.
_SEARCHING_ROWS = 30


class Fitted(NamedTuple):
    classifier: Classifier
    sharp: Sharp
    model_error: Annotated[Floats, "outputs"]  # a deviation that the logs add to each sensor's noise
    example: Annotated[Floats, "samples dimensions"]  # healthy points at one operating point, for a picture


class Workspace(NamedTuple):
    locator: Locator
    places: Places
    point: Singles
    scratch: Singles


@kernel
def _score(
    trained: Fitted, memory: Memory, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    classifier, places = trained.classifier, space.places
    m = len(trained.model_error)
    u = steps.shape[1] - m
    for first in range(0, count, _CHUNK):
        stop = min(first + _CHUNK, count)
        locate(space.locator, memory, steps, first, stop, places)
        for i in range(first, stop):
            mark, at = scores.marks[i], i - first
            mark.score, mark.status = np.nan, places.flags[at, STATUS]
            if mark.status != JUDGED:
                continue
            squared = 0.0
            for k in range(m):
                scores.expected[i, u + k] = places.expected[at, k]
                gap = 0.0 if np.isnan(steps[i, u + k]) else steps[i, u + k] - places.expected[at, k]
                scores.weights[i, u + k] = min(gap**2 / places.variances[at, k], 1e300)
                squared += places.residuals[at, k] ** 2
            usual = places.flags[at, COMPLETE] and places.contexts[at, -1] <= trained.sharp.curvature
            radius = classifier.radius if usual else max(classifier.radius, trained.sharp.radius)
            mark.score = min(np.sqrt(squared) / radius, 1e300)
            inside = mark.score <= 1
            if inside and usual:
                project(classifier.projection, places.contexts[at], places.residuals[at], space.point)
                inside = passes(classifier, space.point, space.scratch)
            if not inside:
                mark.score += 1 + 1e-9
            if mark.score <= limit and not places.flags[at, ENDS_INSIDE]:
                mark.status = CANNOT_JUDGE


class ResidualSpace(PlantMethod[Fitted]):
    """A veto of two-class machines over (state, input, residual), trained once (Ritsma 2019, chapter 9).

    The score is ‖z‖ over the outer radius, plus 1 if the classifier refuses the step.
    """

    name = "residual-space"
    Parameters = Fitted
    Options = ResidualSpaceOptions
    score = staticmethod(_score)

    def __init__(self, setting: Setting, options: Any) -> None:
        super().__init__(setting, options)
        check_plain(self.plant, self.name)

    @property
    def warm_up(self) -> int:
        return self.plant.warm_up + (0 if reads_every_state(self.plant) else _SEARCHING_ROWS)

    def simulated(self, history: History) -> tuple[Training, Sharp, Floats]:
        """All that the simulation alone can teach. The folds share it, and the size of the equations' error."""
        from scipy.special import ndtri

        plant, setting = self.plant, self.setting
        self._check_plant()
        far = max(setting.far, _LEAST_SAMPLED_RATE)
        error = np.zeros(len(plant.outputs))
        if history.stretches:
            error = model_error(*logged_places(plant, self._locator(error), history), far)
        # A convex set that misses a share Φ(−a) of normal noise misses at most Φ(−ta) of noise t times narrower.
        stretch = float(ndtri(setting.far) / ndtri(far)) if setting.far < far else 1.0
        rng = np.random.default_rng(setting.seed)
        healthy, sharp = healthy_plant(plant, self._locator(error), error, stretch, self.options, rng)
        return Training(healthy, self.options, far, setting.confidence), sharp, error

    def train(self, history: History, folds: list[Flags]) -> Trained:
        training, sharp, error = self.simulated(history)
        models = train_each(partial(self._adapted, training, sharp, error), history, folds)
        return Trained(models, 1.0, self._notes(training, models[-1]))

    def _adapted(self, training: Training, sharp: Sharp, error: Floats, history: History) -> Fitted:
        classifier = training.classifier
        if history.stretches:
            places, _ = logged_places(self.plant, self._locator(error), history)
            usual = places.contexts[:, -1] <= sharp.curvature
            residuals = np.clip(places.residuals[usual], -_FARTHEST, _FARTHEST)
            classifier = training.mixed(projected(classifier.projection, places.contexts[usual], residuals))
        return Fitted(classifier, sharp, error, training.healthy.example(_EXAMPLE_SAMPLES))

    def _notes(self, training: Training, parameters: Fitted) -> list[str]:
        classifier, lines = parameters.classifier, []
        rules = {"volume": "its volume stopped shrinking", "false alarms": "its share of false alarms was spent"}
        for number, rounds in enumerate(training.rounds, 1):
            reason = rules.get(rounds.stopped_by, "it reached `rounds`")
            lines.append(f"Member {number} was tightened in {rounds.kept} round(s), until {reason}.")
        parts = [f"Residual space has {classifier.projection.dimensions} dimensions."]
        if vectors := classifier.members.support_vectors:
            parts.append(f"The members have {vectors:,} support vectors.")
        if vectors := classifier.first_stage.support_vectors:
            share = classifier.first_stage.accepts(training.held_out).mean()
            parts.append(f"The first stage has {vectors:,}, and accepts {share:.0%} of simulated healthy steps.")
        lines.append(" ".join(parts))
        if (wider := parameters.sharp.radius / classifier.radius) > _BLUNT_FROM:
            lines.append(
                f"Where the equations bend sharply, or a reading is missing, only a bound {wider:.1f} times the "
                "usual outer one applies. Method 'auto' sees smaller faults there."
            )
        for (name, output), error in zip(self.plant.outputs.items(), parameters.model_error, strict=True):
            if error > 0:
                lines.append(
                    f"The logs stray from the equations by more than the noise and tolerances allow, so a deviation "
                    f"of {error:.2g}{' ' * bool(output.unit)}{output.unit} was added to the noise of {name!r}."
                )
        return lines

    def start(self, parameters: Fitted) -> Memory:
        return first_memory(self.plant)

    def workspace(self, parameters: Fitted) -> Workspace:
        point, scratch = (np.zeros(size, np.float32) for size in (parameters.classifier.projection.dimensions, LANES))
        return Workspace(self._locator(parameters.model_error), places_for(self.plant, _CHUNK), point, scratch)

    def pictures(self, parameters: Fitted, limit: float) -> list[Block]:
        from faultbound.charts.clouds import Cloud, cloud_picture

        classifier, example = parameters.classifier, parameters.example
        contexts = len(classifier.projection.context_axes)

        def refused(residuals: Floats) -> Floats:
            points = np.hstack([np.tile(example[0, :contexts], (len(residuals), 1)), residuals])
            return np.asarray(~classifier.accepts(points), np.float64)

        names = [f"Whitened residual {k + 1}" for k in range(example.shape[1] - contexts)]
        caption = "Simulated healthy plants at a usual operating point, and what the classifier accepts there."
        cloud = Cloud(example[:, contexts:], names, refused, 0.5)
        return [cloud_picture("A residual cloud inside its bounding set", caption, cloud)]

    def _locator(self, error: Floats) -> Locator:
        return locator_of(self.plant, self.warm_up, error)

    def _check_plant(self) -> None:
        plant = self.plant
        open_ended = [f"states.{name}" for name, state in plant.states.items() if state.range is None]
        open_ended += [f"inputs.{name}" for name, channel in plant.inputs.items() if channel.range is None]
        if open_ended:
            raise InputError(
                "The method 'residual-space' is trained across the ranges in the plant file. Add `range = [lowest, "
                f"highest]` to {listed(open_ended, 40)}, or use method 'auto', which needs none."
            )
        size = len(plant.outputs) + len(plant.parameters)
        if size > _MOST_WATCHED or len(plant.states) > _MOST_STATES:
            raise InputError(
                f"The method 'residual-space' takes at most {_MOST_WATCHED} outputs and parameters together, as it "
                f"misses even large faults with more, and {_MOST_STATES} states. {plant.name!r} has {size} and "
                f"{len(plant.states)}. Use method 'auto', or split the plant."
            )
