"""The default method for labelled history."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import listed
from faultbound.base.progress import track
from faultbound.base.schemas import Strict
from faultbound.calibration.folds import Trained, score_folds, train_each
from faultbound.calibration.learner import Learner
from faultbound.calibration.own_scales import nominal_limit
from faultbound.calibration.validation import tradeoff
from faultbound.charts.blocks import Block, Picture
from faultbound.methods.diagnosis.features import LONGEST_MEMORY, first_memory, space_for
from faultbound.methods.diagnosis.forest import Known, learn_known, probabilities_at
from faultbound.methods.diagnosis.kernel import (
    DETAILS,
    NOVELTY,
    PROBABILITY,
    Cuts,
    Diagnoses,
    Laid,
    Lasting,
    Space,
    Spaces,
    State,
    add_trees,
    log_odds,
)
from faultbound.methods.regression import kernel as novelty
from faultbound.methods.regression.method import Regression
from faultbound.numerics.jit import bind
from faultbound.numerics.spans import spans_of
from faultbound.numerics.trees import CHUNK
from faultbound.preprocess.classes import clear_of_faults, examples_of
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY, UNLABELLED
from faultbound.scoring.method import Scores, Sensitivity, Setting

UNKNOWN = "unknown"
_BANKS = {"levels": (True, False), "changes": (False, True), "both": (True, True)}
# Banks are compared with small forests, on at most so many healthy and faulty rows of each fold.
_TRIAL_TREES, _TRIAL_ROWS = 25, 30_000
# A later bank must beat an earlier one by this much F1. Levels see a lasting fault for as long as it lasts.
_CLEAR_GAIN = 0.03
# Novelty may take this share of the false alarms, and cost this much F1.
_NOVELTY_SHARE, _NOVELTY_COST = 0.25, 0.005
# F1 is flat around its peak, and a few events decide where that lies. Cuts within this share of the least 1 − F1
# count as equal, and the highest of them raises the fewest false alarms.
_F1_SLACK = 0.1
_MOST_NAMED, _MOST_DRAWN = 5, 20
_NEVER = 1e30
# Novelty is a drift once it has lasted twice as long as the longest labelled fault, and so many rows.
_LEAST_PATIENCE = 100


class DiagnosisOptions(Strict):
    features: Literal["auto", "levels", "changes", "both"] = "auto"
    trees: int = Field(default=100, ge=1, le=2000)
    unknown: bool = True


def _score(model: Laid, state: State, space: Spaces, steps: Floats, scores: Scores, limit: float, count: int) -> None:
    stages: list[Any] = space.stages
    if not stages:
        watch = model.healthy, state.healthy, space.healthy, steps, scores, model.cuts.novelty
        stages += (
            bind(novelty.score_steps, *watch, counts=1),
            bind(add_trees, model, state, space.trees, steps, scores, limit, counts=1),
        )
    for stage in stages:
        stage(count)


class Diagnosis(Learner[Diagnoses]):
    """score = max(log-odds that the trees give to any fault − c₁, novelty − c₂, plus the limit if that is positive).

    Novelty is the score of the default for healthy history, learned from the healthy rows. c₁ gives the best
    held-out F1 within the rate, and c₂ is as low as the rest of the rate and that F1 allow.
    """

    name = "diagnosis"
    Parameters = Diagnoses
    Options = DiagnosisOptions
    score = staticmethod(_score)
    revision = 2
    takes_conditions = True
    details = DETAILS
    folds = 5
    lead_in = LONGEST_MEMORY
    uses_limit = True

    def __init__(self, setting: Setting, options: Any) -> None:
        super().__init__(setting, options)
        self.faults, self._watch = (*setting.faults, UNKNOWN), Regression(setting, Regression.Options())

    def train(self, history: History, folds: list[Flags]) -> Trained:
        bank = self.options.features
        if bank == "auto":
            merits = {bank: self._trial(history, folds, bank) for bank in track(_BANKS, "Choosing features")}
            bank = next(bank for bank in merits if merits[bank] >= max(merits.values()) - _CLEAR_GAIN)
        healthy = _healthy_part(history)
        watches = self._watch.train(healthy, folds).models
        longest = max(np.diff(spans_of(history.labels[s.rows] > HEALTHY)).max(initial=0) for s in history.stretches)
        cuts = Cuts(
            0.0,
            nominal_limit(_NOVELTY_SHARE * self.setting.far),
            float(max(2 * longest, _LEAST_PATIENCE)),
        )
        knowns = train_each(partial(self._learned, bank=bank, trees=self.options.trees), history, folds)
        models = [Diagnoses(known, watch, cuts) for known, watch in zip(knowns, watches, strict=True)]
        return Trained(self._with_cuts(models, score_folds(self, models, history, folds, np.inf).details, history), 0.0)

    def _learned(self, history: History, bank: str, trees: int) -> Known:
        return learn_known(history, *_BANKS[bank], trees, self.setting.seed)

    def _trial(self, history: History, folds: list[Flags], bank: str) -> float:
        """The best F1 within the rate, where only a rightly named row counts as found."""
        rows = examples_of(history, _TRIAL_ROWS * len(folds), _TRIAL_ROWS * len(folds), self.setting.seed)
        probabilities = np.empty((len(rows), 1 + len(self.setting.faults)), np.float32)
        for fold in folds:
            known = self._learned(history.where(~fold), bank, _TRIAL_TREES)
            probabilities[fold[rows]] = probabilities_at(known, history.where(fold), rows[fold[rows]])
        labels, scores = history.labels[rows], 1.0 - probabilities[:, 0].astype(np.float64)
        alarm = scores > self._best_cut(scores, labels > HEALTHY)
        right = alarm & (1 + probabilities[:, 1:].argmax(axis=1) == labels)
        return float(2 * right.sum() / (alarm.sum() + np.sum(labels > HEALTHY)))

    def _best_cut(self, scores: Floats, faulty: Flags) -> float:
        return tradeoff(scores, faulty).best(float(np.quantile(scores[~faulty], 1 - self.setting.far)), slack=_F1_SLACK)

    def _with_cuts(self, parameters: list[Diagnoses], details: Floats, history: History) -> list[Diagnoses]:
        rows = (history.labels != UNLABELLED) & ~np.isnan(details[:, PROBABILITY])
        faulty, novelties = history.labels[rows] > HEALTHY, details[rows, NOVELTY]
        odds = np.array([log_odds(p) for p in details[rows, PROBABILITY].tolist()])
        known_cut = self._best_cut(odds, faulty)
        alarm = odds > known_cut
        spare = min(
            _NOVELTY_COST * (alarm.sum() + faulty.sum()), self.setting.far * (~faulty).sum() - (alarm & ~faulty).sum()
        )
        # The end of a fault is a jump, and would set a cut that no smaller fault reaches.
        highest = np.sort(np.append(novelties[clear_of_faults(history)[rows] & ~alarm], parameters[-1].cuts.novelty))[
            ::-1
        ]
        novelty_cut = max(float(highest[min(max(int(spare), 0), len(highest) - 1)]), parameters[-1].cuts.novelty)
        novelty_cut = novelty_cut if self.options.unknown else _NEVER
        return [model._replace(cuts=model.cuts._replace(known=known_cut, novelty=novelty_cut)) for model in parameters]

    def findings(self, parameters: Diagnoses, limit: float) -> list[str]:
        banks, shares = parameters.known.banks, parameters.known.shares()
        leading = [self.setting.signals[j].name for j in np.argsort(-shares)[:_MOST_NAMED]]
        bank = next(name for name, used in _BANKS.items() if used == (banks.levels, banks.changes))
        lines = [f"Features: {bank}. The trees lean most on {listed(leading)}."]
        if not banks.levels:
            lines.append("Changes are measured from the recent past, so the alarm of a long fault may fade.")
        return lines

    def pictures(self, parameters: Diagnoses, limit: float) -> list[Block]:
        from faultbound.charts.errors import draw_bars

        shares = parameters.known.shares()
        order = np.argsort(-shares)[:_MOST_DRAWN]
        panels = {"Share of the trees' importance (%)": (100 * shares[order] / (shares.sum() or 1)).tolist()}
        draw = partial(draw_bars, names=[self.setting.signals[j].name for j in order], panels=panels)
        return [Picture("The signals that tell the known faults apart", "", draw, 0.5 + 0.22 * len(order))]

    def layout(self, parameters: Diagnoses) -> Laid:
        watched = np.array([not signal.condition for signal in self.setting.signals])
        return Laid(parameters.known, self._watch.layout(parameters.healthy), parameters.cuts, watched)

    def start(self, parameters: Laid) -> State:
        memory = first_memory(parameters.known.banks), self._watch.start(parameters.healthy)
        lasting = Lasting(np.zeros(len(parameters.watched) + 1))
        return State(*memory, np.zeros(len(self.faults)), np.zeros(1), np.zeros(1), lasting)

    def workspace(self, parameters: Laid) -> Spaces:
        banks = parameters.known.banks
        features, probabilities = (np.empty((CHUNK, width), np.float32) for width in (banks.width, len(self.faults)))
        point = np.empty_like(parameters.known.signatures.centre)
        trees = Space(space_for(banks), features, probabilities, np.empty(len(banks.mean)), point)
        return Spaces(trees, self._watch.workspace(parameters.healthy), [])

    def accept(self, parameters: Laid, state: Any, chosen: Flags | None, limit: float) -> Flags:
        """The trees keep what their labels taught them."""
        taken = self._watch.accept(parameters.healthy, state.healthy, chosen, parameters.cuts.novelty)
        state.lasting.standing[np.append(taken, chosen is None)] = 0
        return taken

    def sensitivity(self, parameters: Diagnoses, limit: float, history: History) -> Sensitivity | None:
        """To faults that the labels never showed."""
        cut = parameters.cuts.novelty
        return self._watch.sensitivity(parameters.healthy, cut, history) if self.options.unknown else None


def _healthy_part(history: History) -> History:
    """The stretches that are surely healthy, with their short gaps."""
    missing, rows = np.isnan(history.values), clear_of_faults(history)
    if (silent := missing[rows].all(axis=0)).any():  # written only during faults: at rest otherwise
        history = replace(history, values=np.where(silent, 0.0, history.values))
    return history.where(rows | missing.all(axis=1)).without_faults()
