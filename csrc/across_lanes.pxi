# The forward pass of many segments at once, one in each lane. A small model's step is too short to
# fill the vector units by itself, and each frame must wait for the last.

cdef enum:
    ACROSS_FRAMES = 32  # that are laid across the lanes at a time


cdef bint fills_the_lanes(Chain chain, Segments segments) noexcept:
    if IS_DOUBLE or chain.layout.heads > 1:
        return False
    return 3 * segments.total >= 2 * LANES * segments.longest


cdef bint step_across_lanes(
    Chain chain, const real* moves, const real* logs, const real* is_first, real* scratch,
    real* scores,
) noexcept nogil:
    """One frame of each lane, from its (rows, LANES) log emissions. `scratch` keeps the filtered
    probabilities. False if floats do not resolve them, as in `scaled_forward`."""
    cdef index count = chain.layout.used, streams = chain.rows_of.shape[1], j, k
    cdef const index* rows_of = &chain.rows_of[0, 0]
    cdef real* joint = scratch
    cdef real* predicted = joint + count * LANES
    cdef real* densities = predicted + count * LANES
    cdef real* inverses = densities + chain.layout.rows * LANES
    cdef vec value, total = v_splat(0), lowest = v_splat(1), one = v_splat(1)
    cdef vec first = v_load(is_first), inverse = v_load(inverses)
    for k in range(chain.layout.rows):
        v_store(densities + k * LANES, v_exp(v_load(logs + k * LANES)))
    plain_product(predicted, strided(moves, chain.layout.size, 1), joint, count, count, LANES)
    for j in range(count):
        value = v_load(predicted + j * LANES)
        lowest = v_min(lowest, value)
        value = v_if_equal(first, one, v_splat(chain.plain.initial[j]), value * inverse)
        for k in range(streams):
            value = value * v_load(densities + rows_of[j * streams + k] * LANES)
        v_store(joint + j * LANES, value)
        total = total + value
    v_store(inverses, one / total)
    v_store(scores, v_log(total))
    return v_smallest(v_min(total, lowest + first)) >= SAFE_PRODUCT


cdef bint forward_across_lanes(Chain chain, Segments segments, double[::1] frame_scores) except -1:
    """A lane whose segment ends takes the next one."""
    cdef index rows = chain.layout.rows, following = 0, place = 0, busy, size, lane, t, k
    cdef Scratch buffers = Scratch((ACROSS_FRAMES * (rows + 1) + rows + 2 * chain.layout.used + 3) * LANES)
    cdef real* logs = buffers.data
    cdef real* scores = logs + ACROSS_FRAMES * rows * LANES
    cdef real* is_first = scores + ACROSS_FRAMES * LANES
    cdef real* is_idle = is_first + LANES
    cdef real* scratch = is_idle + LANES
    cdef const real* row = NULL
    cdef index[LANES] segment, done, left, target
    cdef bint resolved = True
    cdef unsigned mode
    with nogil:
        mode = flush_subnormals()
        memset(left, 0, sizeof(left))
        while resolved:
            size, busy = ACROSS_FRAMES, 0
            for lane in range(LANES):
                is_first[lane] = left[lane] == 0
                is_idle[lane] = left[lane] == 0 and following == segments.count  # and starts anew each frame
                if left[lane] == 0 and following < segments.count:
                    segment[lane], done[lane], target[lane] = following, 0, place
                    left[lane] = segments.lengths[following]
                    place += left[lane]
                    following += 1
                if left[lane]:
                    size, busy = min(size, left[lane]), busy + 1
            if not busy:
                break
            for lane in range(LANES):
                for k in range(rows):
                    if left[lane]:
                        row = &segments.table[k, segments.starts[segment[lane], k] + done[lane]]
                    for t in range(size):
                        logs[(t * rows + k) * LANES + lane] = row[t] if left[lane] else 0
            for t in range(size):
                resolved &= step_across_lanes(
                    chain, chain.plain.tail_into, logs + t * rows * LANES,
                    is_idle if t else is_first, scratch, scores + t * LANES,
                )
            for lane in range(LANES):
                if left[lane]:
                    for t in range(size):
                        frame_scores[target[lane] + done[lane] + t] = scores[t * LANES + lane]
                    done[lane] += size
                    left[lane] -= size
        restore_subnormals(mode)
    return resolved
