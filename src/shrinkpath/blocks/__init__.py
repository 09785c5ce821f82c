"""Data that is never loaded whole: sources of row blocks, and running a function over them.

    table = open_files("sales/*.parquet").drop("id")
    train, test = table.split(0.2)
    with connect("tcp://scheduler:8786"):  # or leave this out, to use this machine
        model = shrinkpath.compare(train, "revenue").winner.at("min")
        error = score(model, test, "rmse")

The modules:

    source, files, file_parts, collections   where the rows are
    reader, overview, folds                  a block as the engine's sample; what is counted first; each row's fold
    passes, sharing, loss                    statistics summed over blocks, for several fits in one pass
    knots, sampling                          two more: the spreads for curves, and rows for prediction intervals
    problem, resampling, scoring             fitting, cross-validating and scoring with those
    running, cluster, worker_warnings        tasks on threads or on Dask, for the selection tools too
"""

from typing import TYPE_CHECKING

from shrinkpath.lazy import lazy_attributes

if TYPE_CHECKING:
    from shrinkpath.blocks.cluster import connect
    from shrinkpath.blocks.files import Files, open_files
    from shrinkpath.blocks.scoring import score

__all__ = ["Files", "connect", "open_files", "score"]

# The selection tools use the runner on arrays, which must not load Polars.
__getattr__ = lazy_attributes(
    __name__, {"cluster": ["connect"], "files": ["Files", "open_files"], "scoring": ["score"]}
)
