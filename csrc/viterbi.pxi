# The most likely path. The forward pass keeps each state's best incoming score and no
# back-pointers. Afterwards, the one predecessor that the path needs is the state that gives exactly
# that score again, which costs far less than finding them all.


cdef inline vec add_emissions(
    const real* incoming, real level, const real* emitted, real* scores, index size
) noexcept nogil:
    """Less the previous frame's best `level`, scores stay near zero, where floats are finest."""
    cdef vec top = v_splat(-INFINITY), value
    cdef index v
    for v in range(size // LANES):
        value = v_load(incoming + v * LANES) - v_splat(level) + v_load(emitted + v * LANES)
        v_store(scores + v * LANES, value)
        top = v_max(top, value)
    return top


cdef inline index state_that_gives(
    real best, const real* scores, const real* head, const real* tail, index size
) noexcept nogil:
    """The first state whose scores + head + tail is `best`."""
    cdef index first = 0, v, at
    cdef uint64_t found
    while first < size:
        found = 0
        for v in range(min(64, size - first) // LANES):
            at = first + v * LANES
            found |= <uint64_t>v_equal_lanes(
                v_load(scores + at) + v_load(head + at) + v_load(tail + at), v_splat(best)
            ) << (v * LANES)
        if found:
            return first + lowest_bit(found)
        first += 64
    return 0


def viterbi(Chain chain, Segments segments, index[::1] path, double[:, ::1] terms):
    """Write the first segment's joint states to `path`, and to `terms` (2, frames) each frame's
    log transition probability and log emission along it."""
    cdef Layout layout = chain.layout
    require(segments.table.shape[0] == layout.rows and segments.count == 1)
    require(path.shape[0] == segments.total == terms.shape[1] and terms.shape[0] == 2)
    cdef Segment segment = segments.at(0)
    cdef index size = layout.size, t, state, source
    cdef Scratch history = Scratch(segment.frames * (size + 1), False)
    cdef Scratch scratch = Scratch((layout.heads + 3) * size)
    cdef real* scores = scratch.data
    cdef real* emitted = scores + size
    cdef real* zeros = emitted + size
    cdef real* weighted = zeros + size
    cdef real* incoming = history.data
    cdef real* levels = incoming + segment.frames * size
    cdef const real* head
    cdef const real* tail
    cdef real level = 0, lowest = 0
    with nogil:
        memcpy(incoming, chain.logs.initial, size * sizeof(real))
        for t in range(segment.frames):
            joint_emissions(chain, segment, t, emitted)
            if t:
                incoming += size
                advance(True, layout, chain.logs, scores, weighted, incoming)
            levels[t] = level
            level = v_largest(add_emissions(incoming, level, emitted, scores, size))
        state = state_that_gives(level, scores, zeros, zeros, size)
        for t in range(segment.frames - 1, -1, -1):
            path[t] = state
            lowest = min(lowest, scores[state])
            terms[1, t] = emitted[state]
            if t == 0:
                terms[0, t] = chain.logs.initial[state]
                break
            joint_emissions(chain, segment, t - 1, emitted)
            add_emissions(incoming - size, levels[t - 1], emitted, scores, size)
            head = chain.logs.head
            tail = chain.logs.tail_into + state * size
            if layout.heads > 1:
                head += state // layout.width * size
                tail = chain.logs.tail_into + state % layout.width * size
            source = state_that_gives(incoming[state], scores, head, tail, size)
            terms[0, t] = <double>head[source] + tail[source]
            state = source
            incoming -= size
    return lowest >= LOWEST_RESOLVED
