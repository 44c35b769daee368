# Forward-backward on probabilities that are rescaled at every frame.
#
# Rescaling loses any state that falls below the smallest normal number. That is harmless while
# every state is also reached with far more probability by other routes, and the forward pass
# checks exactly this. Where it fails, the double build goes on to `log_domain.pxi`.

cdef double SAFE_PRODUCT = 1e-290 if IS_DOUBLE else 1e-28

cdef enum:
    PAIRS = 64  # frames whose transition counts are found by one matrix product
    DRIFT_FRAMES = 8


cdef bint scaled_forward(
    Chain chain, Segment segment, real* alphas, index alpha_step, real* scales, real* scratch
) noexcept nogil:
    """Filtered probabilities into `alphas` (unless the step is 0), and each
    frame's likelihood given the earlier ones into `scales`."""
    cdef Layout layout = chain.layout
    cdef real* predicted = scratch
    cdef real* emitted = predicted + layout.size
    cdef real* joint = emitted + layout.size
    cdef real* weighted = joint + layout.size
    cdef vec total, value, lowest = v_splat(1), inverse = v_splat(1)
    cdef real scale
    cdef index t, v, vectors = layout.size // LANES
    memcpy(predicted, chain.plain.initial, layout.size * sizeof(real))
    for t in range(segment.frames):
        joint_emissions(chain, segment, t, emitted)
        if t:  # from before the last frame was rescaled, so as not to wait for its sum
            advance(False, layout, chain.plain, joint, weighted, predicted)
        total = v_splat(0)
        for v in range(vectors):
            value = v_load(predicted + v * LANES)
            if t:
                lowest = v_min(lowest, value + v_load(chain.padding + v * LANES))
            value = value * (v_exp(v_load(emitted + v * LANES)) * inverse)
            total = total + value
            v_store(joint + v * LANES, value)
        scales[t] = scale = v_sum(total)
        if scale < SAFE_PRODUCT:
            return False
        inverse = v_splat(1 / scale)
        if alpha_step:
            for v in range(vectors):
                v_store(alphas + t * alpha_step + v * LANES, v_load(joint + v * LANES) * inverse)
    return v_smallest(lowest) >= SAFE_PRODUCT


cdef void add_pairs(
    Chain chain, const real* earlier, const real* later, index pairs, real* sums, double* counts
) noexcept nogil:
    """Add the expected transitions of `pairs` frames, eight source states at a time."""
    cdef Layout layout = chain.layout
    cdef index first = 0, rows, r, h, l, at
    cdef double head
    while first < layout.used:
        rows = min(8, layout.used - first)
        plain_product(sums, strided(earlier + first, 1, layout.size), later, rows, pairs, layout.size)
        for r in range(first, first + rows):
            for h in range(layout.heads):
                head = chain.plain.head[h * layout.size + r]
                at = h * layout.width
                for l in range(layout.width):
                    counts[r * layout.size + at + l] += (
                        head * chain.plain.tail[r * layout.width + l]
                        * sums[(r - first) * layout.size + at + l]
                    )
        first += 8


cdef void scaled_backward(
    Chain chain, Segment segment, real* alphas, const real* scales, double* counts, real* scratch
) noexcept nogil:
    """Turn `alphas` into posteriors in place, and add to `counts` unless it is NULL."""
    cdef Layout layout = chain.layout
    cdef index size = layout.size, vectors = size // LANES, pairs = 0, t, v, h
    cdef real* beta = scratch
    cdef real* emitted = beta + size
    cdef real* earlier = emitted + size
    cdef real* later = earlier + PAIRS * size
    cdef real* sums = later + PAIRS * size
    cdef real* reached = sums + 8 * size
    cdef real* alpha
    cdef real* ahead
    cdef vec total, value, factor
    cdef real drift = 1  # rounding moves the posteriors' sum from 1; it is undone often
    for v in range(vectors):
        v_store(beta + v * LANES, v_splat(1))
    for t in range(segment.frames - 1, 0, -1):
        alpha = alphas + (t - 1) * size
        ahead = later + pairs * size
        joint_emissions(chain, segment, t, emitted)
        factor = v_splat(1 / (scales[t] * drift))
        for v in range(vectors):
            value = v_exp(v_load(emitted + v * LANES)) * factor
            value = value * (v_splat(1) - v_load(chain.padding + v * LANES))
            v_store(ahead + v * LANES, value * v_load(beta + v * LANES))
        if layout.heads == 1:
            row_product(False, reached, ahead, chain.plain.tail_into, layout.tails, size)
        else:
            plain_product(
                reached, strided(ahead, layout.width, 1), chain.plain.tail_into, layout.heads,
                layout.tails, size,
            )
        total = v_splat(0)
        for v in range(vectors):
            value = v_splat(0)
            for h in range(layout.heads):
                value = value + (
                    v_load(chain.plain.head + h * size + v * LANES)
                    * v_load(reached + h * size + v * LANES)
                )
            v_store(beta + v * LANES, value)
            v_store(earlier + pairs * size + v * LANES, v_load(alpha + v * LANES))
            value = value * v_load(alpha + v * LANES)
            v_store(alpha + v * LANES, value)
            total = total + value
        drift = v_sum(total) if t % DRIFT_FRAMES == 0 else 1
        if counts != NULL:
            pairs += 1
            if pairs == PAIRS or t == 1:
                add_pairs(chain, earlier, later, pairs, sums, counts)
                pairs = 0


cdef void store_logs(real* scales, index count, double* out) noexcept nogil:
    cdef index t, v
    for v in range(whole_vectors(count) // LANES):
        v_store(scales + v * LANES, v_log(v_load(scales + v * LANES)))
    for t in range(count):
        out[t] = scales[t]


def forward_backward(
    Chain chain, Segments segments, double[::1] frame_scores, real[:, ::1] posteriors=None,
    double[:, ::1] counts=None,
):
    """Write each frame's log-likelihood given the earlier ones, segment after segment.

    `posteriors` (frames, rows in whole vectors) gets each stream's state probabilities. With it,
    `counts` (size, size) gains the expected transitions between joint states.
    """
    cdef Layout layout = chain.layout
    cdef index columns = whole_vectors(layout.rows), done = 0, n
    cdef index step = 0 if posteriors is None else layout.size
    require(segments.table.shape[0] == layout.rows and frame_scores.shape[0] == segments.total)
    require(posteriors is None or (posteriors.shape[0] == segments.total and posteriors.shape[1] == columns))
    require(counts is None or (step and counts.shape[0] == layout.size == counts.shape[1]))
    if not step and fills_the_lanes(chain, segments):
        return forward_across_lanes(chain, segments, frame_scores)
    cdef double* sums = NULL if counts is None else &counts[0, 0]
    cdef Scratch alphas = Scratch(layout.size + step * segments.longest, False)
    cdef Scratch scales = Scratch(whole_vectors(segments.longest))
    cdef Scratch scratch = Scratch((layout.heads + 3) * layout.size + (2 * PAIRS + 8) * step)
    cdef Segment segment
    cdef bint resolved = True
    cdef unsigned mode
    with nogil:
        mode = flush_subnormals()
        for n in range(segments.count):
            segment = segments.at(n)
            if scaled_forward(chain, segment, alphas.data, step, scales.data, scratch.data):
                if step:
                    scaled_backward(chain, segment, alphas.data, scales.data, sums, scratch.data)
                store_logs(scales.data, segment.frames, &frame_scores[done])
            elif IS_DOUBLE:
                log_forward(chain, segment, alphas.data, step, &frame_scores[done], scratch.data)
                if step:
                    log_backward(chain, segment, alphas.data, sums, scratch.data)
            else:
                resolved = False
                break
            if step:
                plain_product(
                    &posteriors[done, 0], strided(alphas.data, step, 1), chain.memberships,
                    segment.frames, layout.used, columns,
                )
            done += segment.frames
        restore_subnormals(mode)
    return resolved
