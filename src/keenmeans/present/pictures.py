"""A fit's plot as images for a page: one for each panel, small enough to be read on a phone."""

import io
import warnings
from typing import Any

from ..base.extras import needing
from ..model.models import Model
from .plots import draw_fit, panel_count

with needing("plot", "plotting"):
    from matplotlib.figure import Figure

INCHES, DOTS_PER_INCH = (4.9, 4.0), 200


def _png(figure: Figure) -> bytes:
    with io.BytesIO() as image:
        figure.savefig(image, format="png", dpi=DOTS_PER_INCH, metadata={"Software": None})
        return image.getvalue()


def pictures_of(model: Model, data: Any) -> tuple[list[bytes], list[str]]:
    """The images, and each cluster's text for a key to their colours."""
    figures = [Figure(INCHES, layout="constrained") for _ in range(panel_count(model))]
    axes = [figure.subplots() for figure in figures]
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        _, texts = draw_fit(model, data, axes)
        return list(map(_png, figures)), texts
