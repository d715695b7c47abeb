"""The report on a detector: what it promises, how it was fitted, and what it learned."""

from faultbound.base.durations import spoken
from faultbound.base.errors import InputError
from faultbound.calibration.promise import percent
from faultbound.charts.blocks import Block, Bullets, Facts, Grid, Heading, Page, Section, Tile, Tiles
from faultbound.charts.words import counted, number
from faultbound.report.sensitivity_tables import sensitivity_blocks
from faultbound.storage.model import Model

_BASES = {"equations": "from the equations", "back-test": "from a back-test", "extrapolated": "extrapolated"}


def promise_tile(model: Model) -> Tile:
    promise, period = model.card.promise, model.card.job.log.period
    target = promise.target
    if promise.basis != "extrapolated":
        return Tile(
            "Promised false alarms", f"≤ {target.asked}", "events" if target.events_per_row else "of healthy rows"
        )
    proved = (
        f"1 in {spoken(period / promise.promised)}" if target.events_per_row and period else percent(promise.promised)
    )
    return Tile("Promised false alarms", f"≤ {proved}", f"the limit aims at {target.asked}")


def how_fitted(model: Model) -> Section:
    blocks: list[Block] = [Facts(list(model.facts().items())), Bullets(model.claims())]
    if model.card.notes:
        blocks += [Heading("Findings of the fit"), Bullets(model.card.notes)]
    return Section("How the detector was fitted", blocks)


def detector_face(model: Model) -> Page:
    """For a notebook."""
    return Page(f"Made by faultbound {model.card.version}", _headline(model), how_fitted(model).blocks)


def fit_page(model: Model) -> Page:
    from faultbound.report.error_pictures import backtest_picture, validation_blocks

    card, signals = model.card, model.card.job.log.signals
    tiles = [promise_tile(model)]
    if backtest := card.promise.backtest:
        tiles.append(Tile("Back-test", percent(backtest.value), f"of {card.promise.rows:,} held-out rows"))
    if card.validation:
        found = card.validation.confusion.detection.figures[1]
        tiles.append(Tile("Held-out F1", f"{found.f1 or 0:.3f}", f"{percent(found.recall or 0)} of faulty rows found"))
    tiles.append(Tile("Limit", number(card.limit, 4), _BASES[card.promise.basis]))
    watched = {
        "Signal": [signal.name for signal in signals],
        "Unit": [signal.unit for signal in signals],
        "Kind": [signal.kind + f": {', '.join(signal.codes)}" * bool(signal.codes) for signal in signals],
        "Called frozen after": [counted(s.frozen_after, "repeat") if s.frozen_after else "" for s in signals],
    }
    return Page(
        "The fit of a detector",
        _headline(model),
        [Tiles(tiles), Bullets(model.claims())],
        [
            Section("What it learned", portraits(model)),
            Section("What it can see", sensitivity_blocks(model)),
            Section("On held-out rows", [*validation_blocks(model), *backtest_picture(model)]),
            Section("Findings of the fit", [Bullets(card.notes)] if card.notes else []),
            Section("Settings", [Facts(list(model.facts().items()))]),
            Section("Signals", [Grid(dict(watched))]),
            Section("Equations", _equations(model)),
        ],
    )


def portraits(model: Model) -> list[Block]:
    try:
        return model.method.pictures(model.parameters, model.card.limit)
    except InputError as error:
        return [f"There is no picture, as the plant could not be simulated for one. {error}"]


def _headline(model: Model) -> str:
    job = model.card.job
    return f"A detector for {counted(len(job.log.signals), 'signal')}, from {job.source}"


def _equations(model: Model) -> list[Block]:
    if not (plant := model.card.job.plant):
        return []
    states = [
        (f"d {name}/dt" if state.derivative else f"next {name}", state.derivative or state.next or "")
        for name, state in plant.states.items()
    ]
    states += [(f"{name}: 0", unknown.zero) for name, unknown in plant.unknowns.items()]
    states += [*plant.terms.items(), *((f"{name} reads", output.equals) for name, output in plant.outputs.items())]
    parameters = {
        "Parameter": list(plant.parameters),
        "Value": [number(parameter.value, 6) for parameter in plant.parameters.values()],
        "Tolerance": [f"± {number(parameter.margin)}" for parameter in plant.parameters.values()],
        "Unit": [parameter.unit for parameter in plant.parameters.values()],
    }
    return [Facts(states), Grid(dict(parameters), ["Value", "Tolerance"])]
