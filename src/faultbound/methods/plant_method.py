"""What the methods that use a plant's equations share."""

from faultbound.methods.method import Method, P
from faultbound.plant.definition import Definition


class PlantMethod(Method[P]):
    """Its steps hold the plant's inputs, then its outputs. It keeps the promise with no log: see `own_limit`."""

    folds = 4

    @property
    def plant(self) -> Definition:
        assert self.setting.plant is not None
        return self.setting.plant

    @property
    def warm_up(self) -> int:
        return self.plant.warm_up
