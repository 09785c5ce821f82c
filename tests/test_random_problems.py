import pytest
from random_problems import check
from threadpoolctl import threadpool_limits

from shrinkpath.engine.concave import RestartingNewton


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


@pytest.mark.parametrize("seed", [11104, 12075, 12895])
def test_a_restart_never_sets_out_from_a_step_that_overshot(seed, monkeypatch):
    losses, restart = [], RestartingNewton._restart

    def recorded(newton, best, rows, start, *rest, **named):
        losses.append(start.loss)
        restart(newton, best, rows, start, *rest, **named)

    monkeypatch.setattr(RestartingNewton, "_restart", recorded)
    assert check(seed) == "certified"
    assert max(losses) == pytest.approx(losses[0])  # the first is from zero


def test_mcp_leaves_a_saddle_that_its_ridge_part_has_made_nearly_flat():
    assert check(3020) == "certified"


def test_ties_in_the_null_model_excuse_no_violation_of_a_quantile_group():
    assert check(12843) == "certified"


def test_a_dependent_direction_does_not_flatten_a_whitened_groups_penalty():
    assert check(14587) == "certified"


@pytest.mark.parametrize("seed", [20729, 21969])
def test_a_whitened_group_holds_its_nearly_and_exactly_dependent_directions_at_tiny_penalties(seed):
    assert check(seed) == "certified"


def test_a_gamma_optimum_whose_means_overflow():
    assert check(23438) == "certified"
