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


cdef inline specialised read_values(
    const char* start, index step, bint is_double, index count, const double* less, index less_step,
    double* out,
) noexcept nogil:
    """`count` values that lie `step` bytes apart, each less another. Those that lie side by side
    have loops of their own, which become vector code."""
    cdef index i
    if is_double and step == 8:
        for i in range(count):
            out[i] = (<const double*>start)[i] - less[i * less_step]
    elif is_double:
        for i in range(count):
            out[i] = (<const double*>(start + i * step))[0] - less[i * less_step]
    elif step == 4:
        for i in range(count):
            out[i] = (<const float*>start)[i] - less[i * less_step]
    else:
        for i in range(count):
            out[i] = (<const float*>(start + i * step))[0] - less[i * less_step]


cdef inline specialised read_frame(
    Frames frames, index t, index count, const double* less, double* out
) noexcept nogil:
    read_values(
        frames.data + t * frames.frame_step, frames.value_step, frames.is_double, count, less, 1, out
    )


cdef inline specialised read_column(
    Frames frames, index first, index d, index count, double less, double* out
) noexcept nogil:
    cdef const char* start = frames.data + first * frames.frame_step + d * frames.value_step
    read_values(start, frames.frame_step, frames.is_double, count, &less, 0, out)


def add_moments(array, const double[::1] origin, double[:, ::1] sums):
    """Add the frames less `origin` to the first row of `sums`, and their squares to the second."""
    cdef index count = origin.shape[0], first = 0, size, t, d, i
    cdef Frames frames = frames_of(array, count)
    require(sums.shape[0] == 2 and sums.shape[1] == count)
    cdef double[GIVEN_FRAMES] column
    cdef double[8] totals, squares
    with nogil:
        while first < frames.count:
            size = min(<index>GIVEN_FRAMES, frames.count - first)
            memset(column, 0, sizeof(column))
            for d in range(count):
                read_column(frames, first, d, size, origin[d], column)
                for i in range(8):
                    totals[i] = squares[i] = 0
                for t in range(GIVEN_FRAMES // 8):
                    for i in range(8):
                        totals[i] += column[8 * t + i]
                        squares[i] += column[8 * t + i] * column[8 * t + i]
                for i in range(8):
                    sums[0, d] += totals[i]
                    sums[1, d] += squares[i]
            first += size


def load_emissions(array, real[:, :] table, double[::1] peaks):
    """As `Mixtures.log_likelihoods`, from (frames, states) that the caller gives. False also if one
    is NaN or too large, or if no state can emit some frame."""
    cdef index count = table.shape[0], first = 0, size, t, s
    cdef real* row
    cdef Frames frames = frames_of(array, count)
    require(table.shape[1] == frames.count == peaks.shape[0] and table.strides[1] == sizeof(real))
    cdef Scratch scratch = Scratch(2 * GIVEN_FRAMES * (count + 1), False)
    cdef double* bests = <double*>scratch.data
    cdef double* values
    cdef real floor = -1e300 if IS_DOUBLE else -1e30, difference
    cdef int unsound = 0
    with nogil:
        while first < frames.count:
            size = min(<index>GIVEN_FRAMES, frames.count - first)
            for t in range(size):
                bests[t] = -INFINITY
            for s in range(count):
                values = bests + (s + 1) * GIVEN_FRAMES
                read_column(frames, first, s, size, 0, values)
                for t in range(size):
                    bests[t] = bests[t] if bests[t] > values[t] else values[t]
            for s in range(count):
                row = &table[s, first]
                values = bests + (s + 1) * GIVEN_FRAMES
                for t in range(size):
                    difference = <real>(values[t] - bests[t])
                    unsound |= not difference <= 0
                    row[t] = difference if difference > floor else floor
            for t in range(size):
                peaks[first + t] += bests[t]
            first += size
    return not unsound
