"""What kernels ask of any penalty. Each is compiled for the elastic net's `Terms` or for `Groups`, and not both."""

from typing import TypeAlias

from shrinkpath.arrays import Floats, Mask
from shrinkpath.engine.kernels import groups, penalty
from shrinkpath.engine.kernels.groups import Groups
from shrinkpath.engine.kernels.penalty import Rounding, Terms, noise_at
from shrinkpath.jit import by_type, inner, kernel, vector_kernel

AnyTerms: TypeAlias = Terms | Groups

_rise = by_type({Terms: penalty.rise, Groups: groups.rise})
_derivatives = by_type({Terms: penalty.derivatives, Groups: groups.derivatives})
_certificate = by_type({Terms: penalty.certificate, Groups: groups.certificate})
_certify_zeros = by_type({Terms: penalty.certify_zeros, Groups: groups.certify_zeros})


@vector_kernel
def rise(start: Floats, end: Floats, terms: AnyTerms, lam: float) -> tuple[float, float]:
    """How much the penalty over λ rises from `start` to `end`, and its value at the start.

    The rise is summed term by term, so that a small one is not lost in the rounding of a large total.
    """
    return _rise(terms, start, end, lam)  # type: ignore[no-any-return]


@kernel
def derivatives(coefs: Floats, terms: AnyTerms, lam: float, is_active: Mask, out: Floats) -> None:
    """The penalty's gradient and Hessian in the coefficients that are at no kink or bound, and 0 elsewhere.

    `out` gets three rows: the gradient, and d and r such that a group's block of the Hessian is diag(d) − r·rᵀ.
    For a whitened group, d is the diagonal of a full matrix.
    """
    _derivatives(terms, coefs, lam, is_active, out)


@inner
def certificate(gradient: Floats, coefs: Floats, terms: AnyTerms, lam: float, rounding: Rounding) -> float:
    """The worst relative violation of one solution; infinite if anything in it is not finite."""
    return _certificate(terms, gradient, coefs, lam, noise_at(coefs, rounding))  # type: ignore[no-any-return]


@kernel
def certify(
    gradients: Floats, coefs: Floats, terms: AnyTerms, lambdas: Floats, rounding: Rounding, out: Floats
) -> None:
    for row in range(len(lambdas)):
        out[row] = certificate(gradients[row], coefs[row], terms, lambdas[row], rounding)


@vector_kernel
def certify_zeros(
    gradients: Floats,
    coefs: Floats,
    is_outside: Mask,
    terms: AnyTerms,
    lambdas: Floats,
    rounding: Rounding,
    out: Floats,
) -> None:
    """The same over the groups outside the working set. `coefs` are those within it."""
    for row in range(len(lambdas)):
        noise = noise_at(coefs[row], rounding)
        out[row] = _certify_zeros(terms, gradients[row], is_outside, lambdas[row], noise)
