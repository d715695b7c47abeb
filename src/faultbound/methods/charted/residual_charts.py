"""Control charts on each output's quick residual, the filter's innovation, and on its slow one (see `free_run`)."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Records
from faultbound.calibration.delays import Delays
from faultbound.calibration.folds import Trained
from faultbound.calibration.healthy import Calibrated
from faultbound.calibration.learner import PlantMethod
from faultbound.calibration.own_scales import calibrate_scaled
from faultbound.calibration.promise import Target
from faultbound.methods.charted.free_run import (
    FreeRun,
    Logged,
    Running,
    first_running,
    fit_free_runs,
    residuals_of,
    run_freely,
)
from faultbound.methods.control_charts import acceptance, model
from faultbound.methods.control_charts import kernel as charts
from faultbound.methods.control_charts.fit import Residuals, fit_charts
from faultbound.methods.control_charts.model import LANES, Charts
from faultbound.numerics.jit import leaf
from faultbound.plant.belief import Belief, age, first_belief
from faultbound.plant.compiled import Equations, compile_plant
from faultbound.plant.history import own_columns
from faultbound.plant.identification.replay import Trace, record, replay, trace_for
from faultbound.plant.observer import Observer, observer_of
from faultbound.preprocess.history import History
from faultbound.scoring.method import JUDGED, WARMING_UP, Scores

_MOST_ROWS = 30_000
# No innovation's deviation is taken as under this share of the sensor's noise.
_FLOOR = 0.3
# The slow residual is in alarm from this many times the largest that the logs show, whatever its charts make of it.
_MARGIN = 1.3
# The filter swallows a jump in a row or two, so one of this many limits opens an event at once.
_JUMP = 2.0
# So the jump charts can do with a slower baseline, which a plant that rings after a healthy kick upsets less.
TUNING = model.Tuning(young=1 / 4)


class Watched(NamedTuple):
    run: FreeRun
    reaches: Annotated[Floats, "outputs"]  # of the slow residuals; infinite where there is none
    jump: float
    charts: Annotated[Charts, "residuals=2*outputs"]  # the quick residuals, then the slow ones


class Layout(NamedTuple):
    run: FreeRun
    reaches: Floats
    jump: float
    charts: model.Layout


class Memory(NamedTuple):
    belief: Belief
    running: Running
    lasting: model.Memory
    rows: Records  # the latest row of the charts


class Workspace(NamedTuple):
    observer: Observer
    equations: Equations
    trace: Trace  # of one row
    slow: Floats  # (1, m)
    warm_up: int


@leaf
def _score(
    layout: Layout, memory: Memory, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    m, u = space.slow.shape[1], memory.running.inputs.shape[1]
    for i in range(count):
        if age(memory.belief) == 0:
            charts.restart(memory.lasting)
        record(space.observer, memory.belief, steps[i : i + 1], space.trace, space.warm_up)
        run_freely(layout.run, space.equations, memory.running, steps[i : i + 1], space.trace.states, space.slow, 1)
        seen = False
        for k in range(m):
            is_read, slow = space.trace.scales[0, k] > 0, min(max(space.slow[0, k], -1e15), 1e15)
            quick, seen = min(max(space.trace.innovations[0, k], -1e15), 1e15), seen or is_read
            own, other = memory.rows[k // LANES], memory.rows[(m + k) // LANES]
            own.residual[k % LANES] = quick if is_read else np.nan
            other.residual[(m + k) % LANES] = np.nan if np.isnan(space.slow[0, k]) else slow / layout.reaches[k]
            off = slow / layout.reaches[k] - memory.lasting.lanes[(m + k) // LANES].level[(m + k) % LANES]
            other.other[(m + k) % LANES] = 0.0 if np.isnan(space.slow[0, k]) else abs(off) / limit
        highest, drift = charts.chart(layout.charts, memory.lasting, memory.rows, limit)
        mark = scores.marks[i]
        mark.score, mark.status = max(highest, memory.lasting.pooled[0].score), JUDGED if seen else WARMING_UP
        scores.extras[i, 0], mark.seen_by, mark.urgent = drift, 0, 0
        for k in range(m if mark.score > limit else 0):
            quick, slow = memory.rows[k // LANES].score[k % LANES], memory.rows[(m + k) // LANES].score[(m + k) % LANES]
            scores.weights[i, u + k] = min(max(quick, slow), 1e6) ** 4
            miss = space.slow[0, k] if slow > quick else space.trace.innovations[0, k] / space.trace.scales[0, k]
            scores.expected[i, u + k] = steps[i, u + k] - miss
            mark.seen_by |= slow > max(quick, limit)
            mark.urgent |= quick > layout.jump * limit


class ResidualCharts(PlantMethod[Watched]):
    name = "residual-charts"
    Parameters = Watched
    score = staticmethod(_score)
    details = trended = ("drift",)
    views = ("quick", "slow")

    def train(self, history: History, folds: list[Flags]) -> Trained:
        plant, (rows, restarts) = self.plant, history.sample(_MOST_ROWS)
        history = own_columns(plant, history)
        pieces, masks = np.split(history.values[rows], np.flatnonzero(restarts)[1:]), [fold[rows] for fold in folds]
        trace, equations = replay(plant, pieces, whole=True), compile_plant(plant)
        logged = Logged(pieces, np.split(trace.states, np.flatnonzero(restarts)[1:]))
        runs, stable = fit_free_runs(plant, logged, left_out := [*masks, np.zeros(len(rows), np.bool_)])
        slow = np.full(trace.scales.shape, np.nan)
        for run, mask in zip(runs, masks, strict=False):
            slow[mask] = np.where(stable, residuals_of(run, equations, logged)[mask], np.nan)
        sensors, readings = equations.quantities[equations.at.outputs :], history.values[rows, len(plant.inputs) :]
        noise = sensors["noise"] * np.where(sensors["relative"], np.nanmax(abs(readings), axis=0) + 1e-30, 1)
        reaches = _MARGIN * np.fmax(np.fmax.reduce(abs(slow), initial=0), 5 * noise)
        values = np.hstack([np.where(trace.scales > 0, trace.innovations, np.nan), slow / reaches]).astype(np.float32)
        floors = _FLOOR * np.r_[np.minimum(noise * trace.scales.max(axis=0), 1) + 1e-6, noise / reaches]
        residuals = Residuals(values, np.ones_like(values), restarts)
        fits = fit_charts(TUNING, residuals, floors, np.r_[np.ones_like(stable), stable], left_out)
        reaches[~stable] = np.inf
        return Trained([Watched(run, reaches, _JUMP, fit) for run, fit in zip(runs, fits, strict=True)])

    def calibrate(self, history: History, target: Target, delays: Delays) -> Calibrated:
        def widen(watched: Watched, factors: Floats) -> Watched:
            outputs = factors[len(self.plant.inputs) :][: len(watched.reaches)]
            return watched._replace(charts=watched.charts.widened(np.tile(outputs, 2)))

        return calibrate_scaled(self, self.train, self.folds, history, target, delays, widen)

    def layout(self, parameters: Watched) -> Layout:
        return Layout(parameters.run, parameters.reaches, parameters.jump, model.layout_of(parameters.charts))

    def start(self, parameters: Layout) -> Memory:
        running = first_running(compile_plant(self.plant))
        return Memory(
            first_belief(self.plant), running, model.first_memory(parameters.charts), model.rows_for(parameters.charts)
        )

    def workspace(self, parameters: Layout) -> Workspace:
        plant = self.plant
        trace, slow = trace_for(plant, 1, whole=True), np.zeros((1, len(plant.outputs)))
        return Workspace(observer_of(plant), compile_plant(plant), trace, slow, plant.warm_up)

    def accept(self, parameters: Layout, state: Any, chosen: Flags | None, limit: float) -> Flags:
        """An output's residuals take their present levels. For an input, those of every output in alarm do."""
        u, m, rows = len(self.plant.inputs), len(self.plant.outputs), state.rows
        taken = np.zeros(len(self.setting.signals), np.bool_)
        levels, moved = acceptance.present_levels(parameters.charts, state.lasting, rows["residual"])
        is_wrong = (rows["score"] > limit) | (moved & (state.lasting.pooled["score"][0] > limit))
        outputs = is_wrong.ravel()[: 2 * m].reshape(2, m).any(axis=0)
        if chosen is None or not chosen[:u].any():
            taken[u : u + m] = outputs = outputs if chosen is None else chosen[u : u + m]
        elif outputs.any():
            taken[:u] = chosen[:u]
        lanes = np.pad(np.tile(outputs, 2), (0, -2 * m % LANES)).reshape(-1, LANES)
        if lanes.any():
            moved = lanes & (moved | is_wrong)
            acceptance.accept(parameters.charts, state.lasting, lanes, moved, levels, rows["score"], limit)
            rows["score"][lanes] = 0
        return taken
