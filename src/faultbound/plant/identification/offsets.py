"""While a plant is identified, each sensor's offset is a parameter, so that it is not put down to the others."""

from faultbound.plant.definition import Definition


def _name(output: str) -> str:
    return f"{output.replace('`', '')}.offset"


def offsets_as_parameters(plant: Definition) -> Definition:
    keys = plant.model_dump()
    for name, output in keys["outputs"].items():
        if offset := output.pop("offset"):
            keys["parameters"][_name(name)] = {"value": 0.0, "tolerance": offset, "unit": output["unit"]}
            output["equals"] = f"({output['equals']}) + `{_name(name)}`"
    return Definition(**keys)


def offsets_restored(fitted: Definition, start: Definition) -> Definition:
    """An offset only grows, as these logs show just one of the errors that a healthy sensor may have."""
    keys = fitted.model_dump()
    for name, output in keys["outputs"].items():
        if offset := start.outputs[name].offset:
            del keys["parameters"][_name(name)]
            found = fitted.parameters[_name(name)]
            output["offset"] = max(offset, float(f"{abs(found.value) + found.margin:.3g}"))
            output["equals"] = output["equals"][1:].removesuffix(f") + `{_name(name)}`")
    return Definition(**keys)
