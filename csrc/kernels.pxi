# The whole core. Each of the .pyx files is this source under another name and other compiler flags.
#
# A kernel that returns False met numbers that this build cannot resolve. Its outputs are then
# meaningless, and the caller repeats the call on the double build, which always succeeds.

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawMalloc
from libc.math cimport INFINITY, exp, fabs, floor, log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset, strlen

cdef extern from "simd.h" nogil:
    ctypedef float real
    ctypedef float vec
    # The return type of a function that is compiled anew for each call's constant arguments.
    ctypedef void specialised "SPECIALISED"
    enum: LANES
    vec v_load(const real*)
    void v_store(real*, vec)
    vec v_splat(real)
    vec v_if_equal(vec, vec, vec, vec)
    unsigned v_equal_lanes(vec, vec)
    unsigned v_greater_lanes(vec, vec)
    int lowest_bit(uint64_t)
    int bit_count(uint64_t)
    vec v_max(vec, vec)
    vec v_min(vec, vec)
    vec v_exp(vec)
    vec v_log(vec)
    real v_sum(vec)
    real v_largest(vec)
    real v_smallest(vec)
    unsigned flush_subnormals()
    void restore_subnormals(unsigned)
    int widest_vector_bits()

ctypedef Py_ssize_t index

cdef bint IS_DOUBLE = sizeof(real) == 8
# A float log-likelihood below this is too coarse to tell states apart.
cdef double LOWEST_RESOLVED = -INFINITY if IS_DOUBLE else -1e4

lanes = LANES
dtype = "float64" if IS_DOUBLE else "float32"


def processor_vector_bits():
    return widest_vector_bits()


cdef class Scratch:
    """Memory that starts on a cache line, and is freed with this object."""

    cdef void* block
    cdef real* data

    def __cinit__(self, index count, bint zeroed=True):
        if zeroed:
            self.block = PyMem_RawCalloc(count + 64, sizeof(real))
        else:
            self.block = PyMem_RawMalloc((count + 64) * sizeof(real))
        if self.block == NULL:
            raise MemoryError()
        self.data = <real*>((<size_t>self.block + 63) // 64 * 64)

    def __dealloc__(self):
        PyMem_RawFree(self.block)


cdef inline index whole_vectors(index count) noexcept nogil:
    return (count + LANES - 1) // LANES * LANES


cdef int require(bint condition) except -1:
    if not condition:
        raise ValueError("a kernel was given arrays whose shapes do not agree")
    return 0


include "product.pxi"
include "frames.pxi"
include "mixtures.pxi"
include "chain.pxi"
include "forward_backward.pxi"
include "across_lanes.pxi"
include "log_domain.pxi"
include "viterbi.pxi"
include "offsets.pxi"
include "steady_state.pxi"
include "sound.pxi"
include "hashes.pxi"
include "images.pxi"
include "flow.pxi"
include "cascade.pxi"
