"""From a step's context and residual to the point that the classifiers see, with PCA where that is asked for."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.numerics.jit import kernel, leaf

# A parameter's share runs from 0 to 1. Over that, the set changes shape as much as over this much of the residual.
_CONTEXT_SCALE = 1.5
# A direction in which no two contexts differ by more than this tells the classifier nothing.
_LEAST_SPAN = 0.02


class Projection(NamedTuple):
    """A point is the context's components, then the residual's. If those are fewer than the outputs, it ends with
    the length of what they leave out, so that no direction of the residual goes unwatched."""

    centre: Annotated[Floats, "parameters+1"]
    context_axes: Annotated[Floats, "context_axes parameters+1"]
    residual_axes: Annotated[Floats, "residual_axes outputs"]

    @property
    def dimensions(self) -> int:
        kept, outputs = self.residual_axes.shape
        return len(self.context_axes) + int(min(kept + 1, outputs))


def fit_projection(contexts: Floats, effects: Floats, components: int | None) -> Projection:
    """The residual's main axes are those along which the parameters move it: along the rest it is plain noise."""
    centre, outputs = contexts.mean(axis=0), effects.shape[1]
    axes = _principal_axes(contexts - centre)
    spans = np.ptp(contexts @ axes.T, axis=0)
    axes = axes[spans >= min(_LEAST_SPAN, spans.max())][:components]
    residual_axes = np.eye(outputs)
    if components is not None and components + 1 < outputs:
        residual_axes = _principal_axes(effects.transpose(0, 2, 1).reshape(-1, outputs))[:components]
    return Projection(centre, np.ascontiguousarray(_CONTEXT_SCALE * axes), np.ascontiguousarray(residual_axes))


def _principal_axes(rows: Floats) -> Floats:
    return np.asarray(np.linalg.eigh(rows.T @ rows)[1].T[::-1], np.float64)


@leaf
def project(projection: Projection, context: Floats, residual: Floats, point: Singles) -> None:
    first, kept, rest = len(projection.context_axes), len(projection.residual_axes), 0.0
    for a in range(first):
        total = 0.0
        for j in range(len(context)):
            total += projection.context_axes[a, j] * (context[j] - projection.centre[j])
        point[a] = total
    if kept >= len(residual):
        for k in range(len(residual)):
            point[first + k] = residual[k]
        return
    for k in range(len(residual)):
        rest += residual[k] ** 2
    for a in range(kept):
        total = 0.0
        for k in range(len(residual)):
            total += projection.residual_axes[a, k] * residual[k]
        point[first + a] = total
        rest -= total**2
    point[first + kept] = np.sqrt(max(rest, 0.0))


@kernel
def _project_rows(projection: Projection, contexts: Floats, residuals: Floats, points: Singles) -> None:
    for i in range(len(points)):
        project(projection, contexts[i], residuals[i], points[i])


def projected(projection: Projection, contexts: Floats, residuals: Floats) -> Floats:
    points = np.empty((len(contexts), projection.dimensions), np.float32)
    _project_rows(projection, np.ascontiguousarray(contexts), np.ascontiguousarray(residuals), points)
    return points.astype(np.float64)
