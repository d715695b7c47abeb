"""Each part of the history default, as a context in which fits go without it. `field.py --ablation` measures them."""

from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np

from faultbound.methods.control_charts import fit as chart_fit
from faultbound.methods.control_charts import model as charts
from faultbound.methods.regression import fit as regression_fit
from faultbound.methods.regression import inputs
from faultbound.methods.regression.method import Regression

HUGE = 1e9


def tuned(**values):
    return patch.object(regression_fit, "Tuning", partial(regression_fit.Tuning, **values))


def altered(name, change):
    """With `change` applied to what this step of the fit returns."""
    step = getattr(regression_fit, name)
    return patch.object(regression_fit, name, lambda *arguments: change(step(*arguments)))


def charted(**values):
    return patch.object(Regression, "chart_tuning", charts.Tuning(**values))


def without_charts(*columns):
    off = np.isin(np.arange(charts.CHARTS), columns)
    return altered("fit_charts", lambda fits: [fit._replace(scales=np.where(off, np.inf, fit.scales)) for fit in fits])


PARTS = {
    "Nothing": nullcontext(),
    "Regressions": patch.object(regression_fit, "_GAIN", HUGE),
    "Lags and knots": patch.object(regression_fit, "_MOST_FEATURES", 1),
    "Weight on quick changes": patch.object(regression_fit, "_QUICK_WEIGHT", 0.0),
    "Leverage": tuned(freedom=HUGE),
    "Clipping of transients": charted(clip=HUGE),
    "Deadband": charted(deadband=0.0),
    "Wider limits after a restart": charted(settling=1.0),
    "Homing": charted(homing=0.0),
    "Wider scales for slow residuals": patch.object(chart_fit, "_SLOW_GAIN", 0.0),
    "Discount of upsets": patch.object(chart_fit, "_UPSET", HUGE),
    "Jump chart": without_charts(charts.JUMP),
    "Step chart": without_charts(charts.STEP),
    "Noise chart": without_charts(charts.NOISE),
    "Pooled charts": patch.object(chart_fit, "_FEWEST_POOLED", HUGE),
    "Range of a steady level": patch.object(inputs, "_REACH", (HUGE, HUGE)),
    "Gross range": tuned(gross=HUGE),
    "Gaps between modes": tuned(between=0.0),
    "Hunting": patch.object(inputs, "_FEWEST_CYCLES", HUGE),
}
