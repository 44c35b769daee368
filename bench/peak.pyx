# cython: language_level=3
# The core's peak arithmetic rate: independent multiply-adds that touch no memory.

cdef extern from "simd.h":
    ctypedef float vec
    enum: LANES
    vec v_splat(float)
    float v_sum(vec)


def operations(long rounds, float factor):
    """How many it did, and a sum that keeps the compiler from skipping them."""
    cdef vec[14] totals
    cdef vec scale = v_splat(factor), total = v_splat(0)
    cdef long step
    cdef int k
    for k in range(14):
        totals[k] = v_splat(k * factor)
    for step in range(rounds):
        for k in range(14):
            totals[k] = totals[k] * scale + scale
    for k in range(14):
        total = total + totals[k]
    return 2 * 14 * LANES * rounds, v_sum(total)
