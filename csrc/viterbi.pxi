# The most likely path. The forward pass keeps scores and no back-pointers: finding the one
# predecessor that the path needs afterwards costs far less than finding them all.


cdef inline index best_state(
    const real* scores, const real* head, const real* tail, const real* numbers, index size
) noexcept nogil:
    """The first state with the largest scores + head + tail."""
    cdef vec best = v_splat(-INFINITY), where = v_splat(0), better
    cdef index v
    for v in range(size // LANES):
        better = v_load(scores + v * LANES) + v_load(head + v * LANES) + v_load(tail + v * LANES)
        better = v_max(better, best)
        where = v_if_equal(better, best, where, v_load(numbers + v * LANES))
        best = better
    return <index>v_smallest(v_if_equal(best, v_splat(v_largest(best)), where, v_splat(size)))


def viterbi(Chain chain, Segments segments, index[::1] path, double[:, ::1] terms):
    """Write the first segment's joint states to `path`, and to `terms` (2, frames) each frame's
    log transition probability and log emission along it."""
    cdef Layout layout = chain.layout
    require(segments.table.shape[0] == layout.rows and segments.count == 1)
    require(path.shape[0] == segments.total == terms.shape[1] and terms.shape[0] == 2)
    cdef Segment segment = segments.at(0)
    cdef index size = layout.size, t, v, k, state, source
    cdef Scratch history = Scratch(segment.frames * size)
    cdef Scratch scratch = Scratch((layout.heads + 4) * size)
    cdef real* predicted = scratch.data
    cdef real* emitted = predicted + size
    cdef real* numbers = emitted + size
    cdef real* zeros = numbers + size
    cdef real* weighted = zeros + size
    cdef real* scores = history.data
    cdef const real* head
    cdef const real* tail
    cdef vec top, value, previous_top = v_splat(0)
    cdef double lowest = 0, emission
    cdef index columns = whole_vectors(layout.rows)
    with nogil:
        memcpy(predicted, chain.logs.initial, size * sizeof(real))
        for t in range(segment.frames):
            joint_emissions(chain, segment, t, emitted)
            if t:
                advance(True, layout, chain.logs, scores, weighted, predicted)
                scores += size
            top = v_splat(-INFINITY)
            for v in range(size // LANES):
                # Scores stay near zero, where floats are finest, however long the recording.
                value = v_load(predicted + v * LANES) - previous_top + v_load(emitted + v * LANES)
                v_store(scores + v * LANES, value)
                top = v_max(top, value)
            previous_top = v_splat(v_largest(top))
        for k in range(size):
            numbers[k] = k
        state = best_state(scores, zeros, zeros, numbers, size)
        for t in range(segment.frames - 1, -1, -1):
            path[t] = state
            lowest = min(lowest, scores[state])
            emission = 0
            for k in range(layout.rows):
                emission += segment.rows[k][t] * chain.memberships[state * columns + k]
            terms[1, t] = emission
            if t == 0:
                terms[0, t] = chain.logs.initial[state]
                break
            scores -= size
            head = chain.logs.head
            tail = chain.logs.tail_into + state * size
            if layout.heads > 1:
                head += state // layout.width * size
                tail = chain.logs.tail_into + state % layout.width * size
            source = best_state(scores, head, tail, numbers, size)
            terms[0, t] = <double>head[source] + tail[source]
            state = source
    return lowest >= LOWEST_RESOLVED
