# Two sequences that slide against each other: their match along a band of lags, and the best path
# through it.

cdef enum:
    BAND_VECTORS = 4  # of lags, which share each load of a frame's value

band_columns = BAND_VECTORS * LANES


def band_products(
    const real[:, ::1] frames, const real[:, ::1] steps, const index[::1] starts,
    const index[::1] cells, real[:, ::1] out,
):
    """Add frames[t] . steps[:, starts[t] + j] to out[cells[t], j]. `steps` is (D, n), and `out` has
    a multiple of `band_columns` columns. A block of them that leaves `steps` is left out."""
    cdef index count = frames.shape[0], width = BAND_VECTORS * LANES, t, d, v, block, at
    require(frames.shape[1] == steps.shape[0] and starts.shape[0] == count == cells.shape[0])
    require(out.shape[1] % width == 0)
    for t in range(count):
        require(0 <= cells[t] < out.shape[0])
    cdef vec[BAND_VECTORS] totals
    cdef vec factor
    cdef real* row
    with nogil:
        for t in range(count):
            for block in range(out.shape[1] // width):
                at = starts[t] + block * width
                if at < 0 or at + width > steps.shape[1]:
                    continue
                row = &out[cells[t], block * width]
                for v in range(BAND_VECTORS):
                    totals[v] = v_load(row + v * LANES)
                for d in range(frames.shape[1]):
                    factor = v_splat(frames[t, d])
                    for v in range(BAND_VECTORS):
                        totals[v] = totals[v] + factor * v_load(&steps[d, at] + v * LANES)
                for v in range(BAND_VECTORS):
                    v_store(row + v * LANES, totals[v])


def sliding_viterbi(
    const real[:, :] scores, const index[::1] shifts, double slip_cost, double jump_cost,
    index[::1] path,
):
    """The columns with the largest sum of `scores`, less their costs. Column j of row c follows
    column j + shifts[c] at no cost, either of its neighbours at `slip_cost`, and any at
    `jump_cost`. With those three moves, a row takes time in proportion to its width."""
    cdef index count = scores.shape[0], width = scores.shape[1], c, j, move, source
    require(count > 0 and width > 0 and shifts.shape[0] == count == path.shape[0])
    cdef Scratch totals = Scratch(4 * width), leaders = Scratch(2 * count)
    cdef Scratch history = Scratch(count * width // sizeof(real) + 1, False)
    cdef double* before = <double*>totals.data
    cdef double* now = before + width
    cdef index* best_of = <index*>leaders.data
    cdef signed char* moves = <signed char*>history.data  # -1, 0 or 1 columns; 2 for a jump
    cdef double best, value, jumping
    with nogil:
        for c in range(count):
            jumping = before[best_of[c - 1]] - jump_cost if c else 0
            for j in range(width):
                best = jumping
                moves[c * width + j] = 2
                for move in range(-1, 2):
                    source = j + shifts[c] + move
                    if c and 0 <= source < width:
                        value = before[source] - (slip_cost if move else 0)
                        if value > best:
                            best = value
                            moves[c * width + j] = move
                now[j] = best + scores[c, j]
                if now[j] > now[best_of[c]]:
                    best_of[c] = j
            before, now = now, before
        j = best_of[count - 1]
        for c in range(count - 1, 0, -1):
            path[c] = j
            move = moves[c * width + j]
            j = best_of[c - 1] if move == 2 else j + shifts[c] + move
        path[0] = j
