"""Choosing the penalty and the method by cross-validation."""

from shrinkpath.tuning.comparison import Comparison, compare
from shrinkpath.tuning.cross_validation import cross_validate
from shrinkpath.tuning.curve import CrossValidation
from shrinkpath.tuning.leave_one_out import ridge_cv
from shrinkpath.tuning.nested import nested_cv
from shrinkpath.tuning.nested_result import NestedCV

__all__ = ["Comparison", "CrossValidation", "NestedCV", "compare", "cross_validate", "nested_cv", "ridge_cv"]
