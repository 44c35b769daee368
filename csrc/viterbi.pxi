# The most likely path. The forward pass keeps each state's score and no back-pointers. Afterwards,
# the one predecessor that the path needs is found again, which costs far less than finding them all.
#
# Most states cannot be anyone's best predecessor: even by their likeliest move, they stay below what
# another state gives by its least likely one. Leaving those out changes no result.

cdef enum:
    PRUNED_FROM = 128  # vectors in a step; a smaller step is done sooner than it is pruned

cdef double ROUNDING = 1e-3


cdef inline index contenders(Chain chain, const real* scores, index* found) noexcept nogil:
    cdef index size = chain.layout.size, count = 0, first = 0, v, at
    cdef vec sure = v_splat(-INFINITY)
    cdef uint64_t bits
    for v in range(size // LANES):
        sure = v_max(sure, v_load(scores + v * LANES) + v_load(chain.extremes + v * LANES))
    sure = v_splat(v_largest(sure) * <real>(1 + 1e-6) - <real>ROUNDING)
    while first < size:
        bits = 0
        for v in range(min(64, size - first) // LANES):
            at = first + v * LANES
            bits |= <uint64_t>v_greater_lanes(
                v_load(scores + at) + v_load(chain.extremes + size + at), sure
            ) << (v * LANES)
        while bits:
            found[count] = first + lowest_bit(bits)
            count += 1
            bits &= bits - 1
        first += 64
    return count


cdef inline specialised best_from(
    index vectors, const index* sources, index count, const real* scores, const real* head,
    const real* tail, index width, real* out,
) noexcept nogil:
    """Up to four vectors of what those sources give one head."""
    cdef vec[4] best
    cdef vec score
    cdef index n, v
    for v in range(vectors):
        best[v] = v_splat(-INFINITY)
    for n in range(count):
        score = v_splat(scores[sources[n]] + head[sources[n]])
        for v in range(vectors):
            best[v] = v_max(best[v], score + v_load(tail + sources[n] * width + v * LANES))
    for v in range(vectors):
        v_store(out + v * LANES, best[v])


cdef inline void best_incoming(
    Chain chain, const real* scores, index* sources, real* weighted, real* out
) noexcept nogil:
    cdef Layout layout = chain.layout
    cdef index width = layout.width, count = layout.used, h, j, at
    cdef const real* head
    if layout.used * layout.size >= PRUNED_FROM * LANES:
        count = contenders(chain, scores, sources)
    if 2 * count > layout.used:
        advance(True, layout, chain.logs, scores, weighted, out)
        return
    for h in range(layout.heads):
        head = chain.logs.head + h * layout.size
        j = 0
        while j < width:
            if width >= 4 * LANES:
                at = min(j, width - 4 * LANES)
                best_from(4, sources, count, scores, head, chain.logs.tail + at, width, out + at)
                j += 4 * LANES
            elif width >= 2 * LANES:
                at = min(j, width - 2 * LANES)
                best_from(2, sources, count, scores, head, chain.logs.tail + at, width, out + at)
                j += 2 * LANES
            else:
                best_from(1, sources, count, scores, head, chain.logs.tail, width, out)
                j += LANES
        out += width


cdef inline index best_state(
    const real* scores, const real* head, const real* tail, index size
) noexcept nogil:
    """The first state whose scores + head + tail is the largest."""
    cdef index first = 0, v, at
    cdef vec top = v_splat(-INFINITY)
    cdef uint64_t found
    for v in range(size // LANES):
        at = v * LANES
        top = v_max(top, v_load(scores + at) + v_load(head + at) + v_load(tail + at))
    top = v_splat(v_largest(top))
    while first < size:
        found = 0
        for v in range(min(64, size - first) // LANES):
            at = first + v * LANES
            found |= <uint64_t>v_equal_lanes(
                v_load(scores + at) + v_load(head + at) + v_load(tail + at), top
            ) << (v * LANES)
        if found:
            return first + lowest_bit(found)
        first += 64
    return 0


def viterbi(Chain chain, Segments segments, index[:, ::1] path, double[:, ::1] terms):
    """Write the first segment's (frames, streams) states to `path`, and to `terms` (2, frames) each
    frame's log transition probability and log emission along it."""
    cdef Layout layout = chain.layout
    cdef index size = layout.size, streams = chain.rows_of.shape[1], t, v, i, state, source
    require(segments.table.shape[0] == layout.rows and segments.count == 1)
    require(path.shape[0] == segments.total == terms.shape[1] and terms.shape[0] == 2)
    require(path.shape[1] == streams)
    cdef Segment segment = segments.at(0)
    cdef Scratch history = Scratch(segment.frames * size, False)
    cdef Scratch scratch = Scratch((layout.heads + 5) * size)
    cdef real* incoming = scratch.data
    cdef real* emitted = incoming + size
    cdef real* zeros = emitted + size
    cdef index* sources = <index*>(zeros + size)
    cdef real* weighted = zeros + 3 * size
    cdef real* scores = history.data
    cdef const real* head
    cdef const real* tail
    cdef vec top, value
    cdef real level = 0, lowest = 0
    cdef double emission
    with nogil:
        memcpy(incoming, chain.logs.initial, size * sizeof(real))
        for t in range(segment.frames):
            joint_emissions(chain, segment, t, emitted)
            if t:
                best_incoming(chain, scores, sources, weighted, incoming)
                scores += size
            # Less the previous frame's best, scores stay near zero, where floats are finest.
            top = v_splat(-INFINITY)
            for v in range(size // LANES):
                value = v_load(incoming + v * LANES) + (v_load(emitted + v * LANES) - v_splat(level))
                v_store(scores + v * LANES, value)
                top = v_max(top, value)
            level = v_largest(top)
        state = best_state(scores, zeros, zeros, size)
        for t in range(segment.frames - 1, -1, -1):
            emission = 0
            for i in range(streams):
                path[t, i] = chain.rows_of[state, i] - chain.rows_of[0, i]
                emission += segment.rows[chain.rows_of[state, i]][t]
            terms[1, t] = emission
            lowest = min(lowest, scores[state])
            if t == 0:
                terms[0, t] = chain.logs.initial[state]
                break
            head = chain.logs.head
            tail = chain.logs.tail_into + state * size
            if layout.heads > 1:
                head += state // layout.width * size
                tail = chain.logs.tail_into + state % layout.width * size
            scores -= size
            source = best_state(scores, head, tail, size)
            terms[0, t] = <double>head[source] + tail[source]
            state = source
    return lowest >= LOWEST_RESOLVED
