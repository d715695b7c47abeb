"""What a worker does for its assets. It reads their logs and writes their files itself."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import polars as pl

from faultbound.base.errors import InputError
from faultbound.base.outputs import (
    MODEL,
    REPORT,
    ROWS,
    STATE,
    Kind,
    check_outputs,
    make_folder,
    may_replace,
    whole_file,
)
from faultbound.detector.detector import load
from faultbound.detector.fit import fit
from faultbound.detector.plant import Plant
from faultbound.detector.scan import Outputs, scan
from faultbound.fleet.assets import Asset, Source, file_stems, marked_stem, name_in, plain_stem
from faultbound.io.period_lists import of_asset
from faultbound.io.table import Reading
from faultbound.report.health import Health
from faultbound.runtime.verdicts import JUDGED, OFF, STATUSES
from faultbound.storage.model_file import write_model

OVERVIEW, _PAGES = "index.html", "assets"


@dataclass(frozen=True)
class Outcome:
    """What comes back from a worker for one asset: never its rows."""

    error: str = ""
    file: Path | None = None
    notes: Sequence[str] = ()
    statuses: Counter[str] = field(default_factory=Counter)
    events: pl.DataFrame | None = None
    health: Health | None = None
    page: Path | None = None


@dataclass(frozen=True)
class Job(ABC):
    source: Source
    output: Path | None
    force: bool
    suffix: ClassVar[str]
    kind: ClassVar[Kind]

    def prepare(self) -> list[Asset]:
        """Find the assets and make the output folder, on a machine that sees them."""
        if self.output and self.output.resolve().is_relative_to(self.source.path.resolve()):
            raise InputError(f"{self.output} would be written among the logs. Choose a folder outside them.")
        if self.output and self.output.suffix == self.suffix:
            raise InputError(
                f"A fleet gets one file for each asset, so name a folder, not {self.output.name}. "
                f"If the logs are runs of one asset, list them, as in {self.source.path / '*'}."
            )
        assets = self._assets()
        if self.output:
            make_folder(self.output)
            for stem in file_stems([asset.name for asset in assets]).values():
                check_outputs([(self.file_for(stem), self.kind)], force=self.force)
        return assets

    def _assets(self) -> list[Asset]:
        return self.source.assets(self._reading())

    @abstractmethod
    def _reading(self) -> Reading:
        """How to read a table that holds all the assets."""

    def _of_asset(self, options: Mapping[str, Any], asset: Asset) -> dict[str, Any]:
        return of_asset(options, asset.name) | ({"query": None} if self.source.by else {})

    def _files_of(self, name: str) -> list[Path]:
        """An asset's earlier outputs. Its file has a mark or none, by which other assets there were."""
        files = (self.file_for(stem) for stem in {marked_stem(name), plain_stem(name)})
        return [file for file in files if file and file.is_file() and may_replace(file, self.kind)]

    def set_aside(self, names: Sequence[str]) -> None:
        """What to do about the earlier outputs of assets that failed."""
        return

    def file_for(self, stem: str) -> Path | None:
        return self.output and self.output / (stem + self.suffix)

    def run(self, assets: Sequence[Asset], stems: Sequence[str]) -> list[Outcome]:
        """Running it again gives the same files, so Dask may repeat the task of a worker that died."""
        outcomes = []
        with TemporaryDirectory(prefix="faultbound-") as scratch:
            for asset, stem in zip(self.source.with_files(assets, Path(scratch), self._reading()), stems, strict=True):
                try:
                    check_outputs([(file := self.file_for(stem), self.kind)], asset.files, self.force)
                    outcome = self._one(asset, file, stem)
                    for other in self._files_of(asset.name):
                        if other != file:
                            other.unlink()
                    outcomes.append(outcome)
                except Exception as error:  # whatever one asset does, the rest must finish
                    outcomes.append(Outcome(self._worded(asset, [reason_for(error)])[0]))
        return outcomes

    def _worded(self, asset: Asset, notes: Sequence[str]) -> tuple[str, ...]:
        """Name the user's log, and not the scratch file that was cut from it."""
        if self.source.by is None:
            return tuple(notes)
        return tuple(note.replace(str(asset.files[0]), f"{self.source.log} ({asset.name})") for note in notes)

    @abstractmethod
    def _one(self, asset: Asset, file: Path | None, stem: str) -> Outcome: ...


@dataclass(frozen=True)
class Fitting(Job):
    plant: Mapping[str, Any] | None
    options: Mapping[str, Any]
    suffix, kind = ".fb", MODEL

    def _reading(self) -> Reading:
        reading: Reading = self.options.get("reading") or Reading()
        return reading.taking(dict(self.options))

    def _one(self, asset: Asset, file: Path | None, stem: str) -> Outcome:
        plant = Plant(**self.plant) if self.plant else None
        model = fit(list(asset.files), plant=plant, **self._of_asset(self.options, asset)).model
        card = model.card.model_copy(update={"notes": self._worded(asset, model.card.notes)})
        if file:
            write_model(replace(model, card=card), file)
        return Outcome(file=file, notes=card.notes)


@dataclass(frozen=True)
class Detecting(Job):
    models: Path
    reading: Mapping[str, Any]
    report: Path | None = None
    states: Path | None = None
    expected: bool = False
    suffix, kind = ".csv", ROWS

    def prepare(self) -> list[Asset]:
        if not self.models.is_dir():
            load(self.models)
        for folder in filter(None, (self.report, self.states)):
            if folder.resolve().is_relative_to(self.source.path.resolve()):
                raise InputError(f"{folder} would be written among the logs. Choose a folder outside them.")
            if folder.is_file() or (folder.suffix in (".html", ".state") and not folder.is_dir()):
                raise InputError(f"A fleet gets one file for each asset, so name a folder, not {folder.name}.")
        assets = super().prepare()
        if self.states:
            make_folder(self.states)
        if self.report:
            make_folder(self.report / _PAGES)
            check_outputs([(self.report / OVERVIEW, REPORT)], force=self.force)
        return assets

    def write_overview(self, html: str) -> None:
        assert self.report
        with whole_file(self.report / OVERVIEW) as file:
            file.write(html.encode())

    def _assets(self) -> list[Asset]:
        """With those that have a model and no log, as nobody is watching them."""
        assets = super()._assets()
        known = {stem(asset.name) for asset in assets for stem in (marked_stem, plain_stem)}
        models = sorted(self.models.glob("[!.]*.fb")) if self.models.is_dir() else []
        flaw = f"It has a model, but no log in {self.source.log}. If it is retired, remove its model."
        orphans = {name_in(model.stem) for model in models if model.stem not in known} - {a.name for a in assets}
        return sorted([*assets, *(Asset(name, flaw=flaw) for name in orphans)], key=lambda asset: asset.name)

    def _reading(self) -> Reading:
        """As the history was read, which any of the models knows."""
        models = sorted(self.models.glob("[!.]*.fb")) if self.models.is_dir() else [self.models]
        for model in models if self.source.by else ():
            with suppress(InputError):
                return load(model).reading().taking(dict(self.reading))
        return Reading().taking(dict(self.reading))

    def set_aside(self, names: Sequence[str]) -> None:
        """An old rows file or page would pass for this run's."""
        stems = [stem(name) for name in names for stem in (marked_stem, plain_stem)]
        pages = [page for page in map(self._page_for, stems) if page and page.is_file() and may_replace(page, REPORT)]
        for file in {*pages, *(file for name in names for file in self._files_of(name))}:
            file.replace(file.with_name(f"{file.name}.stale"))

    def _one(self, asset: Asset, file: Path | None, stem: str) -> Outcome:
        page, state = self._page_for(stem), self._state_of(asset.name, stem)
        detector = load(model := self._model_of(asset.name))
        check_outputs([(file, ROWS), (page, REPORT), (state, STATE)], [model], self.force)
        options = self._of_asset(self.reading, asset)
        to = Outputs(file, None, page, state, self.expected)
        found = scan(detector, asset.files, detector.reading().taking(options), to, asset=asset.name, **options)
        is_seen = any(found.statuses[STATUSES[status]] for status in (*JUDGED, OFF))
        counts = ", ".join(f"{count:,} {status}" for status, count in found.statuses.items()) or "it has none"
        error = "" if is_seen else f"None of its rows could be judged ({counts})."
        return Outcome(error, file, self._worded(asset, found.notes), found.statuses, found.events, found.health, page)

    def _page_for(self, stem: str) -> Path | None:
        return self.report and self.report / _PAGES / f"{stem}.html"

    def _state_of(self, name: str, stem: str) -> Path | None:
        """An asset keeps its state when another one's name makes it need a mark."""
        if not self.states:
            return None
        marked, own = (self.states / f"{each}.state" for each in (marked_stem(name), stem))
        plain = self.states / f"{plain_stem(name)}.state"
        is_spelt_so = plain != own and plain.name in os.listdir(self.states)  # noqa: PTH208
        return marked if marked.is_file() else plain if is_spelt_so else own

    def _model_of(self, name: str) -> Path:
        if not self.models.is_dir():
            return self.models
        models = [self.models / (stem(name) + Fitting.suffix) for stem in (marked_stem, plain_stem)]
        if found := [model for model in models if model.is_file()]:
            return max(found, key=lambda model: model.stat().st_mtime_ns)
        raise InputError(f"There is no model {models[-1]}. Fit one for this asset.")


def reason_for(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
