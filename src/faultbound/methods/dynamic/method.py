"""The default method for healthy history."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from faultbound.base.arrays import Flags, Floats, Singles, aligned
from faultbound.base.errors import listed
from faultbound.calibration.folds import Trained, score_folds, train_each
from faultbound.calibration.learner import Learner
from faultbound.charts.blocks import Block
from faultbound.methods.dynamic.drift import SHORT_HISTORY, Drift, find_drift
from faultbound.methods.dynamic.layout import find_layout, standardised
from faultbound.methods.dynamic.parameters import (
    CHANNELS,
    JUMP,
    MODE_WEIGHT,
    SCALE,
    SHIFT,
    SPECTRUM,
    TRAIT,
    WIDTH,
    Dynamics,
    Groups,
    Memory,
)
from faultbound.methods.dynamic.preparing import MOST_ROWS, share_of_changes, spread_pieces, tamed
from faultbound.methods.dynamic.rounding import grids_of, unused_steps
from faultbound.methods.dynamic.scoring import Workspace, first_memory, score_steps, workspace_for
from faultbound.methods.dynamic.spectrum import band_count, references_for
from faultbound.methods.dynamic.training import fit_group
from faultbound.numerics.lanes import to_bfloat16
from faultbound.preprocess.history import History
from faultbound.scoring.scorer import Scorer

# A signal is still when it moves less than this share of its scale.
_STILL = 1e-2
# Only a signal that changes on over this share of rows has a spectrum: a status or a held value may rest as long as
# it likes. One that changes on under the second share moves in steps.
_LIVELY, _STEPWISE = 0.5, 0.03
# The bands' power is recorded once they have had this many rows to forget their start.
_SETTLING_ROWS = 100
# No channel's held-out score passes this more often than `far`, so one with wild tails cannot deafen the rest.
_TAIL_SCORE = 2.5
# The slow channels give few independent scores, so they are gauged with a margin: their spread is widened by this
# factor, and is at least so much. The spectrum's zero is at least this, plus a term for a short history.
_SLOW_MARGIN = 1.2
_LEAST_SPREADS = np.array([0.01, 0.01, 0.15, 1.4])
_LEAST_SPECTRUM_ZERO, _SPECTRUM_ROWS = -0.35, 600


class Dynamic(Learner[Dynamics]):
    """The score is the highest of four channels, each in a module of its own, over all the groups of signals.

    Each channel is gauged on held-out rows, so that its median is 0 and its 90% quantile at most 1.
    """

    name = "dynamic"
    Parameters = Dynamics
    score = staticmethod(score_steps)
    details = views = CHANNELS
    trended = ("surprise", "shift")
    uses_limit = True

    # Set by `_tuned`: what the folds share.
    groups: Groups
    learnable: Flags
    rows: list[Singles]  # each group's standardised learnable rows, with gaps filled
    lively: list[Flags]
    drift: list[Drift]
    steps: list[list[list[float]]]  # for each group and signal, the decimal steps coarser than the history's
    bands: int

    def train(self, history: History, folds: list[Flags]) -> Trained:
        models = train_each(self._tuned(history)._fitted, history, folds)
        models = [model.statistics().laid_out() for model in models]
        return Trained(self._adjusted(models, score_folds(self, models, history, folds, np.inf).details, history))

    def _tuned(self, history: History) -> Self:
        """Modes and scales come from the whole history, or a mode within one block would look like a fault."""
        tuned = copy.copy(self)
        tuned.groups = layout = find_layout(history.healthy_rows(MOST_ROWS))
        tuned.learnable = spread_pieces(history)
        values = history.values if tuned.learnable.all() else history.values[tuned.learnable]
        tuned.rows = [tamed(standardised(layout, g, values)) for g in range(len(layout.sizes))]
        shares = share_of_changes(values)
        changes = [shares[group[:size]] for group, size in zip(layout.members, layout.sizes, strict=True)]
        tuned.lively = [share > _LIVELY for share in changes]
        tuned.drift = [find_drift(z, share < _STEPWISE) for z, share in zip(tuned.rows, changes, strict=True)]
        sample = history.healthy_rows(500)
        tuned.steps = [
            [unused_steps(sample[:, layout.members[g, j]], layout.scales[g, SCALE, j]) for j in range(size)]
            for g, size in enumerate(layout.sizes)
        ]
        tuned.bands = band_count(max(map(len, history.stretches)))
        return tuned

    def _fitted(self, history: History) -> Dynamics:
        layout, groups = self.groups, len(self.groups.sizes)
        part, place = history.where(self.learnable), np.cumsum(self.learnable) - 1
        traits = np.zeros((groups, len(TRAIT), WIDTH), np.float32)
        traits[:, TRAIT.fast_scale] = 1.0
        regressions, covariances = (
            np.zeros((groups, 3, WIDTH, WIDTH)),
            np.tile(np.eye(WIDTH), (groups, 2, 1, 1)),
        )
        precisions, grids = covariances.astype(np.float32), np.zeros((groups, 2, WIDTH))
        moving = np.zeros((groups, WIDTH), np.bool_)
        for g, (z, size) in enumerate(zip(self.rows, layout.sizes, strict=True)):
            pieces = [z[place[stretch.start] : place[stretch.start] + len(stretch)] for stretch in part.stretches]
            moving[g, :size] = np.ptp(np.concatenate(pieces), axis=0) > _STILL
            fit = fit_group(pieces, self.drift[g], ~moving[g, :size])
            moving[g, :size] &= self.lively[g]
            traits[g, :, :size], regressions[g, :, :size, :size], covariances[g, :, :size, :size] = fit
            precisions[g, :, :size, :size] = inverses = np.linalg.inv(fit.covariances)
            sharpness = np.maximum(np.diag(inverses[0]) * fit.traits[TRAIT.fast_scale] ** 2, np.diag(inverses[1]))
            grids[g, :, :size] = grids_of(self.steps[g], sharpness / layout.scales[g, SCALE, :size] ** 2)
        units = np.ones((groups, self.bands, WIDTH), np.float32)
        gauges = np.array([np.zeros(len(CHANNELS)), np.ones(len(CHANNELS))])
        model = Dynamics(
            layout,
            *(
                aligned(part)
                for part in (traits, to_bfloat16(regressions)[0], covariances, precisions, grids, units, gauges)
            ),
        )
        return model._replace(references=references_for(*self._powers(model, part), len(part), model, moving))

    def _powers(self, model: Dynamics, history: History) -> tuple[Singles, Singles]:
        """The mean and the highest power of each band."""
        scorer = Scorer(self, model, np.inf)
        space = Workspace(*scorer.workspace)
        space.recording[1] = min(_SETTLING_ROWS, max(map(len, history.stretches)) // 3)
        alone = tuple(replace(stretch, origin=stretch.start) for stretch in history.stretches)
        for _ in scorer.replay(replace(history, stretches=alone)):
            pass
        return space.peaks[:, :, 0] / np.float32(space.recording[0]), space.peaks[:, :, 1]

    def _adjusted(self, parameters: list[Dynamics], details: Floats, history: History) -> list[Dynamics]:
        judged = details[~np.isnan(details).any(axis=1)]
        if not len(judged):
            return parameters
        judged[:, JUMP] = np.maximum(judged[:, JUMP], 0.0)
        zero, upper, tail = np.quantile(judged, [0.5, 0.9, 1 - min(self.setting.far, 0.01)], axis=0)
        spread, least = upper - zero, _LEAST_SPREADS.copy()
        spread[[SPECTRUM, JUMP]] *= _SLOW_MARGIN
        least[JUMP] *= 1 + 2 * SHORT_HISTORY / len(judged)
        zero[SPECTRUM] = max(zero[SPECTRUM], _LEAST_SPECTRUM_ZERO) + (_SPECTRUM_ROWS / len(judged)) ** 2
        spread = np.max([spread, least, (tail - zero) / _TAIL_SCORE], axis=0)
        return [model._replace(gauges=np.array([zero, 1 / spread])) for model in parameters]

    def findings(self, parameters: Dynamics, limit: float) -> list[str]:
        layout, signals = parameters.layout, self.setting.signals
        reach = parameters.gauges[0] + limit / parameters.gauges[1]
        drifting, shifts = {}, {}
        for g, size in enumerate(layout.sizes):
            for j, member in enumerate(layout.members[g, :size]):
                traits, signal = parameters.traits[g, :, j], signals[member]
                if signal.kind == "status" or layout.scales[g, MODE_WEIGHT, j] == 0:  # it has no units, or is constant
                    continue
                least = reach[SHIFT] * np.sqrt(size / parameters.precisions[g, 1, j, j])
                if traits[TRAIT.drifts]:
                    drifting[member] = signal.name
                    least = min(least, max(traits[TRAIT.abrupt], reach[JUMP] * np.sqrt(traits[TRAIT.jump_variance])))
                shifts[member] = (
                    f"{signal.name} {float(f'{least * layout.scales[g, SCALE, j]:.2g}'):g} {signal.unit}".strip()
                )
        lines = [f"The history has {layout.mode_counts.max()} operating modes."] if layout.mode_counts.max() > 1 else []
        if drifting:
            names = listed((drifting[k] for k in sorted(drifting)), len(drifting))
            lines.append(f"These signals drift in the history, so changes as slow as that raise no alarm: {names}.")
        if shifts:
            lines.append(f"Smallest lasting shift that would show: {', '.join(shifts[k] for k in sorted(shifts))}.")
        return lines

    def start(self, parameters: Dynamics) -> Memory:
        return first_memory(parameters)

    def workspace(self, parameters: Dynamics) -> Workspace:
        return workspace_for(parameters)

    def pictures(self, parameters: Dynamics, limit: float) -> list[Block]:
        from faultbound.charts.errors import correlation_picture

        size = parameters.layout.sizes[0]
        names = [self.setting.signals[j].name for j in parameters.layout.members[0, :size]]
        return correlation_picture(names, parameters.covariances[0, 1, :size, :size], len(self.setting.signals))
