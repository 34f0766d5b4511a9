"""Which working copy comes first."""

import numpy as np
import pytest

from keenmeans.data.distinct import distinct_rows
from keenmeans.data.rows import DenseRows
from keenmeans.distance.copies import working_copies
from keenmeans.transform import Transform


@pytest.mark.parametrize(
    ("d", "noise", "by_dot"), [(4, 1, False), (12, 1, True), (12, 1e-3, False), (40, 1e-3, True)]
)
def test_dot_products_are_tried_where_they_may_pay(d, noise, by_dot):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6, d))[rng.integers(0, 6, 500)] + noise * rng.normal(size=(500, d))
    distinct = distinct_rows(DenseRows(rows, Transform(), 1), None)
    assert next(working_copies(distinct, 6)).cloud.by_dot == by_dot
