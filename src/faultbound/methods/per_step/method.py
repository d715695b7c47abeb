"""What every per-step detector shares: its samples, its observer, and its limit of 1."""

from pydantic import Field

from faultbound.base.schemas import Strict
from faultbound.logs.history import History
from faultbound.methods.per_step.samples import Samples, draw_samples
from faultbound.methods.plant_method import PlantMethod
from faultbound.plant.observer import Belief, first_belief


class PerStepOptions(Strict):
    """`samples` is the size of the training cloud, and of the calibration cloud."""

    samples: int = Field(default=500, ge=40, le=100_000)


class PerStep(PlantMethod[Samples]):
    """A subclass's kernel calls `begin_step` and `simulate_cloud`, and scores above 1 outside its set."""

    Parameters = Samples
    Options = PerStepOptions

    def train(self, history: History) -> Samples:
        return draw_samples(self.setting, self.plant, self.options.samples)

    def own_limit(self, parameters: Samples) -> float:
        return 1.0

    def start(self, parameters: Samples) -> Belief:
        return first_belief(self.plant)
