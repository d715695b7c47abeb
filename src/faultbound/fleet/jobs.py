"""What a worker does for its assets. It reads their logs and writes their files itself."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import polars as pl

from faultbound.base.errors import InputError
from faultbound.base.outputs import MODEL, ROWS, Kind, check_outputs, make_folder
from faultbound.detector.detector import load
from faultbound.detector.fit import fit
from faultbound.detector.scan import scan
from faultbound.fleet.assets import Asset, Source, file_stems, marked_stem, plain_stem
from faultbound.plant.plant import Plant
from faultbound.storage.model_file import write_model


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
        assets = self.source.assets()
        if self.output:
            make_folder(self.output)
            for stem in file_stems([asset.name for asset in assets]).values():
                check_outputs([(self.file_for(stem), self.kind)], force=self.force)
        return assets

    def file_for(self, stem: str) -> Path | None:
        return self.output and self.output / (stem + self.suffix)

    def run(self, assets: Sequence[Asset], stems: Sequence[str]) -> list[Outcome]:
        """Running it again gives the same files, so Dask may repeat the task of a worker that died."""
        outcomes = []
        with TemporaryDirectory(prefix="faultbound-") as scratch:
            for asset, stem in zip(self.source.with_files(assets, Path(scratch)), stems, strict=True):
                try:
                    check_outputs([(file := self.file_for(stem), self.kind)], asset.files, self.force)
                    outcomes.append(self._one(asset, file))
                except Exception as error:  # whatever one asset does, the rest must finish
                    outcomes.append(Outcome(self._worded(asset, [reason_for(error)])[0]))
        return outcomes

    def _worded(self, asset: Asset, notes: Sequence[str]) -> tuple[str, ...]:
        """Name the user's Parquet, and not the scratch file that was cut from it."""
        if self.source.by is None:
            return tuple(notes)
        return tuple(note.replace(str(asset.files[0]), f"{self.source.path} ({asset.name})") for note in notes)

    @abstractmethod
    def _one(self, asset: Asset, file: Path | None) -> Outcome: ...


@dataclass(frozen=True)
class Fitting(Job):
    plant: Mapping[str, Any] | None
    options: Mapping[str, Any]
    suffix, kind = ".fb", MODEL

    def _one(self, asset: Asset, file: Path | None) -> Outcome:
        plant = Plant(**self.plant) if self.plant else None
        model = fit(list(asset.files), plant=plant, **self.options).model
        card = model.card.model_copy(update={"notes": self._worded(asset, model.card.notes)})
        if file:
            write_model(replace(model, card=card), file)
        return Outcome(file=file, notes=card.notes)


@dataclass(frozen=True)
class Detecting(Job):
    models: Path
    reading: Mapping[str, Any]
    suffix, kind = ".csv", ROWS

    def prepare(self) -> list[Asset]:
        if not self.models.is_dir():
            load(self.models)
        return super().prepare()

    def _one(self, asset: Asset, file: Path | None) -> Outcome:
        detector = load(model := self._model_of(asset.name))
        check_outputs([(file, ROWS)], [model], self.force)
        found = scan(detector, asset.files, detector.reading().updated(**self.reading), file, None)
        return Outcome("", file, self._worded(asset, found.notes), found.statuses, found.events)

    def _model_of(self, name: str) -> Path:
        if not self.models.is_dir():
            return self.models
        for stem in (marked_stem(name), plain_stem(name)):
            if (model := self.models / (stem + Fitting.suffix)).is_file():
                return model
        raise InputError(f"There is no model {model}. Fit one for this asset.")


def reason_for(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
