# The steady state of coupled streams, and their uncoupled transitions (the paper's equation 7).
#
# All streams' states are numbered in one sequence, and `bounds` says where each stream's begin.
# `transitions` is (joint states, states); row r of `states` lists the states that r is made of.

cdef double VANISHED = 1e-15  # a state that only decays would never meet a relative tolerance


cdef int check_streams(
    const double[:, ::1] transitions, const index[:, ::1] states, const index[::1] bounds,
    index count,
) except -1:
    cdef index r, i
    require(transitions.shape[0] == states.shape[0] and bounds.shape[0] == states.shape[1] + 1)
    require(bounds[0] == 0 and bounds[states.shape[1]] == count == transitions.shape[1])
    for r in range(states.shape[0]):
        for i in range(states.shape[1]):
            require(bounds[i] <= states[r, i] < bounds[i + 1])
    return 0


def steady_state(
    const double[:, ::1] transitions, const index[:, ::1] states, const index[::1] bounds,
    double[::1] marginals, double tolerance, index max_iterations,
):
    """Iterate `marginals` in place, and return the iterations used, or 0 if they did not settle.

    They then hold the average over the second half of the iterations, which evens out a cycle.
    """
    cdef index count = marginals.shape[0], iteration, used = 0, r, i, k
    check_streams(transitions, states, bounds, count)
    cdef Scratch scratch = Scratch(4 * count)
    cdef double* following = <double*>scratch.data
    cdef double* average = following + count
    cdef double weight, total
    cdef bint settled
    with nogil:
        for iteration in range(1, max_iterations + 1):
            memset(following, 0, count * sizeof(double))
            for r in range(states.shape[0]):
                weight = 1
                for i in range(states.shape[1]):
                    weight *= marginals[states[r, i]]
                for k in range(count):
                    following[k] += weight * transitions[r, k]
            settled = True
            for i in range(states.shape[1]):
                # The iteration raises any error in the sums to a power, so it must not build up.
                total = 0
                for k in range(bounds[i], bounds[i + 1]):
                    total += following[k]
                for k in range(bounds[i], bounds[i + 1]):
                    weight = following[k] / total
                    settled &= fabs(weight - marginals[k]) < tolerance * weight + VANISHED
                    marginals[k] = weight
                    if iteration > max_iterations // 2:
                        average[k] += weight / (max_iterations - max_iterations // 2)
            if settled:
                used = iteration
                break
        if not used:
            memcpy(&marginals[0], average, count * sizeof(double))
    return used


def uncouple(
    const double[:, ::1] transitions, const index[:, ::1] states, const index[::1] bounds,
    const double[::1] marginals, double[:, ::1] own,
):
    """Add each stream's own transition matrix to its diagonal block of `own` (states, states)."""
    cdef index count = marginals.shape[0], r, i, j, k
    cdef double weight
    check_streams(transitions, states, bounds, count)
    require(own.shape[0] == count == own.shape[1])
    with nogil:
        for r in range(states.shape[0]):
            for i in range(states.shape[1]):
                weight = 1
                for j in range(states.shape[1]):
                    if j != i:
                        weight *= marginals[states[r, j]]
                for k in range(bounds[i], bounds[i + 1]):
                    own[states[r, i], k] += weight * transitions[r, k]
