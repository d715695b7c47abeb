"""What a worker does for its assets. It reads their logs and writes their files itself."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from faultbound.base.errors import InputError
from faultbound.base.writing import check_outputs, whole_file
from faultbound.detector.detector import load
from faultbound.detector.fitting import fit
from faultbound.detector.scanning import scan
from faultbound.fleet.assets import Asset, Source
from faultbound.fleet.naming import marked_stem, plain_stem
from faultbound.logs.sources import open_tables
from faultbound.logs.writing import write_csv
from faultbound.plant.plant import Plant


@dataclass(frozen=True)
class Outcome:
    """What comes back from a worker for one asset: never its rows."""

    error: str = ""
    file: Path | None = None
    notes: Sequence[str] = ()
    statuses: Counter[str] = field(default_factory=Counter)
    events: pl.DataFrame | None = None


@dataclass(frozen=True)
class Job(ABC):
    source: Source
    output: Path | None
    suffix: ClassVar[str]

    def prepare(self) -> list[Asset]:
        """Find the assets and make the output folder, on a machine that sees them."""
        if self.output and self.output.resolve().is_relative_to(self.source.path.resolve()):
            raise InputError(f"{self.output} would be written among the logs. Choose a folder outside them.")
        if self.output and self.output.suffix == self.suffix:
            raise InputError(
                f"A fleet gets one file for each asset, so name a folder, not {self.output.name}. "
                f"If the logs are runs of one asset, list them, as in {self.source.path / '*'}."
            )
        assets = self.source.assets()
        try:
            if self.output:
                self.output.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot make the folder {self.output}: {error.strerror}.") from None
        return assets

    def file_for(self, stem: str) -> Path | None:
        return self.output and self.output / (stem + self.suffix)

    def run(self, assets: Sequence[Asset], stems: Sequence[str]) -> list[Outcome]:
        """Running it again gives the same files, so Dask may repeat the task of a worker that died."""
        frames, outcomes = self.source.frames(assets), []
        for asset, stem in zip(assets, stems, strict=True):
            try:
                check_outputs([file := self.file_for(stem)], asset.files)
                outcomes.append(self._one(asset, frames.pop(asset.name, None), file))
            except Exception as error:  # whatever one asset does, the rest must finish
                outcomes.append(failure(error))
        return outcomes

    @abstractmethod
    def _one(self, asset: Asset, frame: pl.DataFrame | None, file: Path | None) -> Outcome: ...


@dataclass(frozen=True)
class Fitting(Job):
    plant: Mapping[str, Any] | None
    options: Mapping[str, Any]
    suffix = ".fb"

    def _one(self, asset: Asset, frame: pl.DataFrame | None, file: Path | None) -> Outcome:
        plant = Plant(**self.plant) if self.plant else None
        detector = fit(list(asset.files) if frame is None else frame, plant=plant, **self.options)
        if file:
            detector.save(file)
        return Outcome(file=file, notes=detector.notes)


@dataclass(frozen=True)
class Detecting(Job):
    models: Path
    reading: Mapping[str, Any]
    suffix = ".csv"

    def prepare(self) -> list[Asset]:
        if not self.models.is_dir():
            load(self.models)
        return super().prepare()

    def _one(self, asset: Asset, frame: pl.DataFrame | None, file: Path | None) -> Outcome:
        detector = load(model := self._model_of(asset.name))
        check_outputs([file], [model])
        reading = detector.reading().updated(**self.reading)
        if frame is None:
            found = scan(detector, asset.files, reading, file, None)
            return Outcome("", file, found.notes, found.statuses, found.events)
        [table] = open_tables(frame, reading, detector.model.card.job.log.names)
        result = detector.detect(table)
        if file:
            with whole_file(file) as rows:
                write_csv(result.rows.cast({"alarm": pl.Int8}), rows)
        statuses = Counter(dict(result.rows["status"].value_counts().iter_rows()))
        return Outcome("", file, table.notes, statuses, result.events)

    def _model_of(self, name: str) -> Path:
        if not self.models.is_dir():
            return self.models
        for stem in (marked_stem(name), plain_stem(name)):
            if (model := self.models / (stem + Fitting.suffix)).is_file():
                return model
        raise InputError(f"There is no model {model}. Fit one for this asset.")


def failure(error: BaseException) -> Outcome:
    return Outcome(str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}")
