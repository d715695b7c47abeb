"""Train the classifier on simulated steps (Ritsma 2019, figure 9-4), and adapt it to healthy logs."""

from copy import deepcopy
from functools import partial

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.base.progress import track
from faultbound.methods.residual_space.classifier import Classifier, ResidualSpaceOptions
from faultbound.methods.residual_space.coordinates import (
    COMPLETE,
    NOISE_REACH,
    STATUS,
    Locator,
    Places,
    first_memory,
    locate,
    places_for,
)
from faultbound.methods.residual_space.healthy import Healthy
from faultbound.methods.residual_space.limits import local_limit
from faultbound.methods.residual_space.selection import LeastSet, network_trainer, resampling, svm_trainer
from faultbound.methods.residual_space.veto import Veto, joined, no_veto
from faultbound.plant.definition import Definition
from faultbound.preprocess.history import History
from faultbound.scoring.method import JUDGED
from faultbound.sets.outliers import Draw, Stopping, Tightened, outside, tighten

# γ times the mean of ‖z‖²: a bump is about as wide as the healthy set, whose boundary is smooth.
_GAMMA = 0.5
# The members' margin is soft, which averages over their samples. The first stage's classes have a gap between them.
_MEMBER_PENALTY = 1.0
_FIRST_STAGE_PENALTY = 100.0
# Enough to expect this many beyond one member's share of the false alarms.
_HELD_OUT_BEYOND = 30
# B₀ is this much wider than the longest held-out residual, and outliers are proposed out to this much more again.
_SLACK = 1.1
_REACH = 1.3
_FIRST_BATCHES = 3
_UPDATES = 2
# The first stage learns this share of the healthy points, those that the members like best. It is then drawn in
# until it accepts none of so many points that the members refuse.
_CORE_SHARE = 0.8
_FIRST_STAGE_UPDATES = 6
_FIRST_STAGE_BATCH = 20
_REFUSED_SAMPLES = 50_000
# A context may stray this far from those of training, in the projection's units, and still be familiar.
_FAMILIAR_MARGIN = 0.1
# Outliers this near to a healthy logged point, in widths of a bump, were no outliers.
_MISTAKEN_WITHIN = 0.4
_LOG_UPDATES = 4


class Training:
    """The members with their least training sets, so that logs can be mixed in without starting again."""

    def __init__(self, healthy: Healthy, options: ResidualSpaceOptions, far: float, confidence: float) -> None:
        self.healthy, self.options, self.far, self.confidence = healthy, options, far, confidence
        # The ensemble's rate is at most the sum of its members' (9-17), so they share the budget equally.
        self.share = far / options.members
        self.held_out = healthy.draw(max(round(_HELD_OUT_BEYOND / self.share), 5000))
        lengths = healthy.lengths(self.held_out)
        self.radius, self.gamma = _SLACK * float(lengths.max()), _GAMMA / float(np.mean(lengths**2))
        self.propose = partial(healthy.propose, radius=_REACH * self.radius)
        self.rounds = [self._member() for _ in track(range(options.members), "Training the members")]
        self.classifier = self._assembled([rounds.bound.classifier for rounds in self.rounds], self.radius)

    def mixed(self, logged: Floats) -> Classifier:
        """With logged points among the inliers. If the classifier already accepts enough, they teach it nothing."""
        refused = logged[~self.classifier.accepts(logged)]
        if len(refused) <= self.far * len(logged):
            return self.classifier
        from scipy.spatial import KDTree

        rng, tree, members = self.healthy.rng, KDTree(refused), []
        radius = max(self.radius, _SLACK * float(np.quantile(self.healthy.lengths(logged), 1 - self.share)))
        for least in (deepcopy(rounds.bound) for rounds in self.rounds):
            least.keep(least.inside | (tree.query(least.points)[0] > _MISTAKEN_WITHIN / self.gamma**0.5))
            least.add(self.healthy.propose(self.options.batch, _REACH * radius, nearest=radius), inside=False)
            for _ in range(_LOG_UPDATES):
                least.repair(resampling(logged, rng), logged, self.share)
            members.append(least.classifier)
        return self._assembled(members, radius, logged)

    def _member(self) -> Tightened[LeastSet]:
        healthy, options = self.healthy, self.options

        def ball(points: Floats) -> Flags:
            return healthy.lengths(points) <= self.radius

        def train(outliers: Draw) -> LeastSet:
            return least.grow(healthy.draw, outliers, self.held_out, self.share, _UPDATES)

        if options.member == "svm":
            trainer = svm_trainer(self.gamma, _MEMBER_PENALTY)
        else:
            trainer = network_trainer(int(healthy.rng.integers(2**32)))
        first = _FIRST_BATCHES * options.batch
        least = LeastSet.begun(trainer, options.batch, healthy.draw(first), outside(ball, self.propose)(first))
        stopping = Stopping(options.least_gain, self.share, options.rounds)
        return tighten(ball, self.propose, train, self.held_out, stopping, probes=10_000)

    def _assembled(self, members: list[Veto], radius: float, logged: Floats | None = None) -> Classifier:
        healthy, veto = self.healthy, joined(members)
        limit, longest = local_limit(veto, healthy, self.far, self.confidence, logged)
        contexts = healthy.contexts()
        familiar = np.array([contexts.min(axis=0) - _FAMILIAR_MARGIN, contexts.max(axis=0) + _FAMILIAR_MARGIN])
        nothing = no_veto(healthy.projection.dimensions)
        classifier = Classifier(healthy.projection, max(radius, longest), familiar, nothing, veto, limit)
        return (
            classifier._replace(first_stage=self._first_stage(classifier)) if self.options.first_stage else classifier
        )

    def _first_stage(self, classifier: Classifier) -> Veto:
        """A small SVM whose set lies within the ensemble's. What it accepts can only lower the false alarms."""
        healthy, objections = self.healthy, classifier.members.objections(self.held_out)
        core = resampling(self.held_out[objections <= np.quantile(objections, _CORE_SHARE)], healthy.rng)
        refused = outside(classifier.accepts, partial(healthy.propose, radius=_SLACK * classifier.radius))(
            _REFUSED_SAMPLES
        )
        outliers, batch = resampling(refused, healthy.rng), _FIRST_STAGE_BATCH
        least = LeastSet.begun(svm_trainer(self.gamma, _FIRST_STAGE_PENALTY), batch, core(batch), outliers(batch))
        for _ in range(_FIRST_STAGE_UPDATES):
            least.update(core, outliers)
        stage = least.classifier
        return stage._replace(biases=stage.biases + stage.objections(refused).min())


# More rows than this teach nothing new, and are thinned evenly.
_MOST_ROWS = 20_000
_BLOCK = 4096


def logged_places(plant: Definition, locator: Locator, history: History) -> tuple[Places, Floats]:
    """The steps that could be judged in full, and their readings."""
    m, block = len(plant.outputs), places_for(plant, _BLOCK)
    share, rng = _MOST_ROWS / max(len(history), 1), np.random.default_rng(0)
    parts = [[part[:0] for part in (*block, block.expected)]]
    for steps in history.pieces():
        memory = first_memory(plant)
        for first in range(0, len(steps), _BLOCK):
            stop = min(first + _BLOCK, len(steps))
            locate(locator, memory, steps, first, stop, block)
            flags = block.flags[: stop - first]
            kept = np.flatnonzero((flags[:, STATUS] == JUDGED) & flags[:, COMPLETE] & (rng.random(len(flags)) < share))
            parts.append([part[kept] for part in (*block, steps[first:stop, -m:])])
    *places, readings = map(np.concatenate, zip(*parts, strict=True))
    return Places(*places), readings


def model_error(places: Places, readings: Floats, far: float) -> Floats:
    """The deviation to add to each sensor's noise, for noise and tolerances to cover all but `far` of the logs."""
    if not len(readings):
        return np.zeros(readings.shape[1])
    beyond = np.clip(abs(readings - places.expected) - places.reaches, 0, 1e100)
    return np.asarray(
        np.sqrt(np.maximum(np.quantile((beyond / NOISE_REACH) ** 2 - places.variances, 1 - far, axis=0), 0))
    )
