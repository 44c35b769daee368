# Forward-backward on logarithms: slower, but no state is ever lost. Zero transitions need it.

cdef double NEGLIGIBLE = -45  # this far below the largest term, a term cannot change a double


cdef double routes_into(Chain chain, index j, const real* alpha, real* shares) noexcept nogil:
    """The log-probability of reaching state j. `shares` gets each source state's part of it."""
    cdef Layout layout = chain.layout
    cdef const real* head = chain.logs.head + j // layout.width * layout.size
    cdef const real* tail = chain.logs.tail_into + j % layout.width * layout.size
    cdef index r
    for r in range(layout.used):
        shares[r] = alpha[r] + head[r] + tail[r]
    return normalise_logs(shares, layout.used)


cdef double normalise_logs(real* values, index count) noexcept nogil:
    """Turn logarithms into probabilities that sum to 1, and return the logarithm of their sum."""
    cdef double best = -INFINITY, total = 0
    cdef index i
    for i in range(count):
        best = max(best, values[i])
    if best == -INFINITY:
        return best
    for i in range(count):
        values[i] = exp(values[i] - best) if values[i] - best > NEGLIGIBLE else 0
        total += values[i]
    for i in range(count):
        values[i] *= 1 / total
    return best + log(total)


cdef void log_forward(
    Chain chain, Segment segment, real* alphas, index alpha_step, double* frame_scores,
    real* scratch,
) noexcept nogil:
    cdef index size = chain.layout.size, t, j
    cdef real* joint = scratch
    cdef real* shares = joint + size
    cdef real* alpha = alphas
    for t in range(segment.frames):
        joint_emissions(chain, segment, t, joint)
        for j in range(size):
            if t == 0 or chain.padding[j]:
                joint[j] += chain.logs.initial[j]
            else:
                joint[j] += routes_into(chain, j, alpha, shares)
        memcpy(shares, joint, size * sizeof(real))
        frame_scores[t] = normalise_logs(shares, size)
        alpha = alphas + t * alpha_step
        for j in range(size):
            alpha[j] = joint[j] - frame_scores[t]


cdef void log_backward(
    Chain chain, Segment segment, real* alphas, double* counts, real* scratch
) noexcept nogil:
    """Share each state's posterior among the states that lead to it. Needs no emissions."""
    cdef index size = chain.layout.size, t, j, r
    cdef real* posterior = scratch
    cdef real* shares = posterior + size
    cdef real* later
    normalise_logs(alphas + (segment.frames - 1) * size, size)
    for t in range(segment.frames - 1, 0, -1):
        later = alphas + t * size
        memset(posterior, 0, size * sizeof(real))
        for j in range(size):
            if later[j] == 0:
                continue
            routes_into(chain, j, later - size, shares)
            for r in range(chain.layout.used):
                posterior[r] += shares[r] * later[j]
                if counts != NULL:
                    counts[r * size + j] += shares[r] * later[j]
        memcpy(later - size, posterior, size * sizeof(real))
