import pytest
from random_problems import check
from threadpoolctl import threadpool_limits


@pytest.mark.parametrize("first", range(0, 400, 20))
def test_random_problems_are_certified_or_have_no_optimum(first):
    outcomes = {seed: check(seed) for seed in range(first, first + 20)}
    assert {seed: found for seed, found in outcomes.items() if found not in ("certified", "no optimum")} == {}


@pytest.mark.parametrize("seed", [178, 685, 14827, 15935, 16051, 33940])
def test_columns_too_alike_for_a_gram_matrix(seed):
    assert check(seed) in ("certified", "no optimum")


def test_a_close_robust_fit_is_certified_at_the_limit_of_rounding():
    """Unstandardized groups whose columns' spreads differ by 1e11 ask for all that float64 has."""
    assert check(559) == "certified"


def test_many_classes_excuse_no_more_rounding_in_a_group_of_unlike_scales():
    assert check(6232) == "no optimum"


@pytest.mark.parametrize("seed", [7807, 9857])
def test_large_slopes_in_a_whitened_group_excuse_no_violation(seed):
    assert check(seed) == "certified"


def test_least_squares_on_columns_that_differ_by_single_precision_rounding():
    with threadpool_limits(1):  # the order of the sums decides which way the rounding falls
        assert check(9648) == "certified"
