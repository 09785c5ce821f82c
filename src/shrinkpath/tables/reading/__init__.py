"""From an analyst's file to a clean frame.

`delimited` and `workbook` give each `block` of text cells under a `header`. A `survey` of every block leads to
a `plan` for each column, `conversion` follows it, and `totals` removes the rows that add up others.
Parquet and R files (`rfiles`, `workspace`) have types of their own. `batches` runs these steps.
"""

from shrinkpath.tables.reading.api import read, read_batches, read_table
from shrinkpath.tables.reading.batches import Batches

__all__ = ["Batches", "read", "read_batches", "read_table"]
