"""Array types and idioms. Shapes are written with B keywords, N ads and K slots; indices count from 0."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type Labels = NDArray[Any]  # integers where kswap numbers things, text (object) where a user names them


def quotient(numerator: Floats | Ints, denominator: Floats | Ints) -> Floats:
    """One over the other, and 0 where the denominator is 0."""
    result = np.zeros(np.broadcast_shapes(numerator.shape, denominator.shape))
    np.divide(numerator, denominator, out=result, where=denominator > 0)
    return result


def first_true(marks: Bools) -> tuple[int, ...] | None:
    """The index of the first marked entry, for a message to name."""
    return tuple(map(int, np.unravel_index(marks.argmax(), marks.shape))) if marks.any() else None
