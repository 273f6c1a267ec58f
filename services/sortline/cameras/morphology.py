"""Operations on boolean images."""

import numpy as np
from numpy.typing import NDArray


def dilate_mask(mask: NDArray[np.bool], radius: int) -> NDArray[np.bool]:
    """Return a copy of `mask` in which each true pixel is grown to a square of `radius`."""
    mask = mask.copy()
    for lines in [mask, mask.T] * radius:
        lines[1:] |= lines[:-1]
        lines[:-1] |= lines[1:]
    return mask
