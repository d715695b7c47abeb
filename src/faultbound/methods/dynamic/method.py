"""The default method for healthy history."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles
from faultbound.base.errors import listed
from faultbound.logs.history import History
from faultbound.methods.dynamic.layout import find_layout, standardised
from faultbound.methods.dynamic.parameters import (
    CHANNELS,
    DRIFTS,
    FAST_SCALE,
    JUMP,
    JUMP_VARIANCE,
    SHIFT,
    SPECTRUM,
    TRAITS,
    WIDTH,
    Dynamics,
    Layout,
    Memory,
)  # fmt: skip
from faultbound.methods.dynamic.rounding import grids_of
from faultbound.methods.dynamic.scoring import Workspace, first_memory, score_steps, workspace_for
from faultbound.methods.dynamic.spectrum import band_count, usual_peaks
from faultbound.methods.dynamic.training import K, find_drift, fit_group
from faultbound.methods.imputing import covariance_with_gaps, fill_history
from faultbound.methods.method import Method
from faultbound.methods.scorer import Scorer

# More rows than this teach little. A longer history is learned from pieces spread over it, and back-tested whole.
_MOST_ROWS = 100_000
_PIECES = 20
# Training values are cut to this many deviations, so that a few spikes cannot blind the model.
_LARGEST_TRAINING_VALUE = 12.0


class Dynamic(Method[Dynamics]):
    """The score is the highest of four channels (see `channels` and `spectrum`), over all groups of signals.

    Each channel is gauged on held-out rows, so that its median is 0 and its 90% quantile about 1.
    """

    Parameters = Dynamics
    score = score_steps
    details = views = CHANNELS
    uses_limit = True

    layout: Layout
    learnable: Flags
    rows: list[Singles]  # each group's standardised learnable rows, with gaps filled
    drifts: list[Flags]
    sample: Floats
    bands: int

    def tuned(self, history: History) -> Self:
        """Modes and scales come from the whole history, or a mode within one block would look like a fault."""
        tuned = copy.copy(self)
        tuned.layout = layout = find_layout(history.healthy_rows(_MOST_ROWS))
        tuned.learnable = _spread_pieces(history)
        values = history.values if tuned.learnable.all() else history.values[tuned.learnable]
        tuned.rows = [_filled(standardised(layout, g, values)) for g in range(len(layout.sizes))]
        tuned.drifts = [find_drift(z) for z in tuned.rows]
        tuned.sample, tuned.bands = history.healthy_rows(500), band_count(max(map(len, history.stretches)))
        return tuned

    def train(self, history: History) -> Dynamics:
        layout, groups = self.layout, len(self.layout.sizes)
        part, place = history.where(self.learnable), np.cumsum(self.learnable) - 1
        traits, grids = np.zeros((groups, TRAITS, WIDTH), np.float32), np.zeros((groups, 2, WIDTH))
        traits[:, FAST_SCALE] = 1.0
        regressions = np.zeros((groups, 3, WIDTH, WIDTH), np.float32)
        covariances = np.tile(np.eye(WIDTH), (groups, 2, 1, 1))
        moving = np.zeros((groups, 1, WIDTH), np.bool_)
        for g, (z, size) in enumerate(zip(self.rows, layout.sizes, strict=True)):
            pieces = [z[place[stretch.start] : place[stretch.start] + len(stretch)] for stretch in part.stretches]
            moving[g, 0, :size] = np.max([np.ptp(piece, axis=0) for piece in pieces], axis=0) > 1e-2
            fit = fit_group(pieces, self.drifts[g], ~moving[g, 0, :size])
            traits[g, :, :size], regressions[g, :, :size, :size], covariances[g, :, :size, :size] = fit
        precisions = np.linalg.inv(covariances)
        for g, size in enumerate(layout.sizes):
            diagonals, scales = np.diagonal(precisions[g], axis1=1, axis2=2), layout.scales[g, :size]
            sharpness = np.maximum(diagonals[0] * traits[g, FAST_SCALE] ** 2, diagonals[1])[:size] / scales**2
            grids[g, :, :size] = grids_of(self.sample[:, layout.members[g, :size]], scales, sharpness)
        deaf = np.full((groups, self.bands, WIDTH), 1e-12, np.float32)
        gauges = np.array([np.zeros(len(CHANNELS)), np.ones(len(CHANNELS))])
        model = Dynamics(layout, traits, regressions, covariances, precisions.astype(np.float32), grids, deaf, gauges)
        return model._replace(references=np.where(moving, 1 / self._usual_power(model, part), deaf).astype(np.float32))

    def _usual_power(self, model: Dynamics, history: History) -> Floats:
        """The most power that each band showed in training, or that chance would have given it in time."""
        scorer = Scorer(self, model, np.inf)
        space = Workspace(*scorer.workspace)
        space.recording[0] = 0.0
        for _ in scorer.replay(
            replace(history, stretches=tuple(replace(s, origin=s.start) for s in history.stretches))
        ):
            pass
        mean, highest = space.peaks[:, :, 0] / space.recording[0], space.peaks[:, :, 1]
        return np.asarray(np.maximum(np.maximum(highest, mean * usual_peaks(self.bands)[:, None]), 1e-6))

    def adjusted(self, parameters: list[Dynamics], details: Floats, history: History) -> list[Dynamics]:
        judged = details[~np.isnan(details).any(axis=1)]
        if not len(judged):
            return parameters
        median, upper = np.quantile(judged, [0.5, 0.9], axis=0)
        spread = np.maximum(upper - median, 0.01)
        spread[SPECTRUM] = max(K["aux"] * spread[SPECTRUM], K["auxfloor"])
        spread[JUMP] = max(K["aux"] * spread[JUMP], K["jf"])
        return [model._replace(gauges=np.array([median, 1 / spread])) for model in parameters]

    def findings(self, parameters: Dynamics, limit: float) -> list[str]:
        layout, signals, gauges = parameters.layout, self.setting.signals, parameters.gauges
        reach = gauges[0] + limit / gauges[1]
        drifting, shifts = [], {}
        for g, size in enumerate(layout.sizes):
            for j, member in enumerate(layout.members[g, :size]):
                if parameters.traits[g, DRIFTS, j]:
                    drifting.append(signals[member].name)
                    least = reach[JUMP] * np.sqrt(parameters.traits[g, JUMP_VARIANCE, j])
                else:
                    least = reach[SHIFT] * np.sqrt(size / parameters.precisions[g, 1, j, j])
                shifts[member] = (
                    f"{signals[member].name} {least * layout.scales[g, j]:.2g} {signals[member].unit}".strip()
                )
        lines = [f"Operating modes: {layout.mode_counts.max()}."] if layout.mode_counts.max() > 1 else []
        if drifting:
            lines.append(f"These signals drift, so only their quick changes are watched: {listed(drifting, 30)}.")
        return [*lines, f"Smallest lasting shift that shows: {', '.join(shifts[k] for k in sorted(shifts))}."]

    def start(self, parameters: Dynamics) -> Memory:
        return first_memory(parameters)

    def workspace(self, parameters: Dynamics) -> Workspace:
        return workspace_for(parameters)


def _spread_pieces(history: History) -> Flags:
    inside = history.mask()
    if len(history) <= _MOST_ROWS:
        return inside
    return inside & (np.cumsum(inside) % (len(history) // _PIECES) < _MOST_ROWS // _PIECES)


def _filled(z: Singles) -> Singles:
    z = np.clip(z, -_LARGEST_TRAINING_VALUE, _LARGEST_TRAINING_VALUE)
    if np.isnan(z).any():
        fill_history(z, np.linalg.inv(covariance_with_gaps(z) + 1e-3 * np.eye(z.shape[1])))
    return z
