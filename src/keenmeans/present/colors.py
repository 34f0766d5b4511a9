"""The clusters' colours."""

import numpy as np

from ..model.models import CutModel, Model

_DISTINCT = (
    "#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#7f7f7f",
    "#bcbd22", "#17becf", "#393b79", "#e7ba52", "#637939", "#ad494a", "#9c9ede", "#7b4173",
)  # fmt: skip
_LIGHT_TO_DARK = np.array([(237, 217, 110), (104, 190, 150), (44, 127, 184), (37, 38, 110)])


def colors_of(model: Model) -> list[str]:
    """Classes of one column are ordered, so theirs run from light to dark."""
    if not isinstance(model, CutModel):
        return [_DISTINCT[j % len(_DISTINCT)] for j in range(model.k)]
    places = np.linspace(0, 3, model.k) if model.k > 1 else [2]
    channels = np.rint([np.interp(places, range(4), channel) for channel in _LIGHT_TO_DARK.T])
    return ["#{:02x}{:02x}{:02x}".format(*color) for color in channels.T.astype(int)]
