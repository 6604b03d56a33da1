"""SplitMix64 (Steele, Lea & Flood 2014), the kernels' source of random bits.

Its state is a counter. The n-th number needs none of the earlier ones, so draws run in SIMD lanes.
"""

import numpy as np
from numba.extending import register_jitable

STRIDE = np.uint64(0x9E3779B97F4A7C15)


@register_jitable(forceinline=True)
def mix_bits(counter: np.uint64) -> np.uint64:
    """Apply the SplitMix64 finaliser without its last shift, which affects only the low bits."""
    bits = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
