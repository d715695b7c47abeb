"""A method that can be trained, and the one way from a history to its parameters, limit and promise."""

from abc import ABC, abstractmethod
from typing import ClassVar

from faultbound.base.arrays import Flags
from faultbound.calibration.delays import Delays
from faultbound.calibration.folds import Trained
from faultbound.calibration.healthy import Calibrated, calibrate_healthy
from faultbound.calibration.labelled import calibrate_labelled
from faultbound.calibration.promise import Target
from faultbound.plant.definition import Definition
from faultbound.preprocess.history import History
from faultbound.scoring.method import Method, P


class Learner(Method[P], ABC):
    # How many blocks of time are held out in turn to set the limit.
    folds: ClassVar[int] = 10

    @abstractmethod
    def train(self, history: History, folds: list[Flags]) -> Trained:
        """The parameters without each fold in turn, and then with all: see `train_each`.

        A plant's history may be empty, and then there are no folds.
        """

    def handed_to(self, history: History) -> str | None:
        """The name of another method, if this history calls for it: see `methods.registry`."""
        return None

    def findings(self, parameters: P, limit: float) -> list[str]:
        """Sentences for the user on what the fit learned."""
        return []

    def calibrate(self, history: History, target: Target, delays: Delays) -> Calibrated:
        calibrate = calibrate_labelled if self.setting.faults else calibrate_healthy
        return calibrate(self, self.train, self.folds, history, target, delays)


class PlantMethod(Learner[P]):
    """Its steps hold the plant's inputs, then its outputs. It keeps the promise with no log: see `Trained.floor`."""

    folds = 4

    @property
    def plant(self) -> Definition:
        assert self.setting.plant is not None
        return self.setting.plant

    @property
    def warm_up(self) -> int:
        return self.plant.warm_up
