# A caller's (frames, D) array, read where it lies: float32 or float64, with any strides.

cdef enum:
    GIVEN_FRAMES = 128  # that are read at a time, so that the loops over them become vector code


cdef struct Frames:
    const char* data
    index count
    index frame_step  # bytes
    index value_step
    bint is_double


cdef Frames frames_of(array, index dimensions) except *:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    cdef char code = view.format[strlen(view.format) - 1]  # after any mark of the byte order
    cdef bint fits = view.ndim == 2 and (code == b"f" or code == b"d") and view.format[0] != b"Z"
    cdef Frames frames = Frames(NULL, 0, 0, 0, False)
    if fits:
        fits = view.shape[0] > 0 and view.shape[1] == dimensions
        frames = Frames(
            <const char*>view.buf, view.shape[0], view.strides[0], view.strides[1], code == b"d"
        )
    PyBuffer_Release(&view)  # the caller holds the array
    require(fits)
    return frames


cdef inline double value_at(Frames frames, index t, index d) noexcept nogil:
    cdef const char* value = frames.data + t * frames.frame_step + d * frames.value_step
    return (<const double*>value)[0] if frames.is_double else (<const float*>value)[0]


def add_moments(array, const double[::1] origin, double[:, ::1] sums):
    """Add the frames less `origin` to the first row of `sums`, and their squares to the second."""
    cdef index count = origin.shape[0], t, d
    cdef Frames frames = frames_of(array, count)
    require(sums.shape[0] == 2 and sums.shape[1] == count)
    cdef const double* start = &origin[0]
    cdef double* totals = &sums[0, 0]
    cdef double value
    with nogil:
        for t in range(frames.count):
            for d in range(count):
                value = value_at(frames, t, d) - start[d]
                totals[d] += value
                totals[count + d] += value * value


def load_emissions(array, real[:, :] table, double[::1] peaks):
    """As `Mixtures.log_likelihoods`, from (frames, states) that the caller gives. False also if one
    is NaN or too large, or if no state can emit some frame."""
    cdef index count = table.shape[0], first = 0, size, t, s
    cdef real* row
    cdef Frames frames = frames_of(array, count)
    require(table.shape[1] == frames.count == peaks.shape[0] and table.strides[1] == sizeof(real))
    cdef Scratch scratch = Scratch(2 * GIVEN_FRAMES)
    cdef double* bests = <double*>scratch.data
    cdef double value
    cdef real floor = -1e300 if IS_DOUBLE else -1e30, difference
    cdef int unsound = 0
    with nogil:
        while first < frames.count:
            size = min(<index>GIVEN_FRAMES, frames.count - first)
            for t in range(size):
                bests[t] = -INFINITY
            for s in range(count):
                for t in range(size):
                    value = value_at(frames, first + t, s)
                    bests[t] = bests[t] if bests[t] > value else value
            for s in range(count):
                row = &table[s, first]
                for t in range(size):
                    difference = <real>(value_at(frames, first + t, s) - bests[t])
                    unsound |= not difference <= 0
                    row[t] = difference if difference > floor else floor
            for t in range(size):
                peaks[first + t] += bests[t]
            first += size
    return not unsound
