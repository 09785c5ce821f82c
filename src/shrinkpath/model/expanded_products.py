"""Slopes times new rows for a model with curves or pairs, whose features are never all held at once."""

import numpy as np

from shrinkpath.arrays import Floats, Matrix, as_dense, is_sparse
from shrinkpath.model.products import Slopes, on_used_columns, slopes_times_rows
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.expansions import in_tiles


def slopes_times_expanded_rows(slopes: Slopes, linear: Matrix, encoding: Encoding) -> Floats:
    """`slopes_times_rows`, given the linear features alone."""
    used, values = on_used_columns(slopes)
    values = as_dense(values)
    count = int(np.searchsorted(used, encoding.n_linear))
    product = slopes_times_rows((used[:count], values[:, :count]), linear, encoding.linear.feature_names)
    linear = linear.tocsr() if is_sparse(linear) else linear
    for expansion, span in encoding.spans:
        if (is_own := (span.start <= used) & (used < span.stop)).any():
            own = np.zeros((len(values), expansion.width))
            own[:, used[is_own] - span.start] = values[:, is_own]
            for rows, features in in_tiles(expansion, linear, encoding.starts):
                product[:, rows] += own @ features
    return product
