# Diagonal Gaussian mixtures. Frames lie across the lanes, so no size of model wastes any.

cdef enum:
    TILE = 4  # vectors of frames that share each parameter load
    BLOCK = TILE * LANES

# A component may leave out a frame that gives it less than this share of its count so far, or of ten.
cdef double NEGLIGIBLE_SHARE = 0 if IS_DOUBLE else 1e-8

cdef enum:
    SPARSE_SHARE = 8  # one that draws from under one frame in so many adds just those frames
    SPARSE_FRAMES = 1024  # after which those sums, which are floats, are added to the doubles


cdef inline specialised component_terms(
    index count, index first, const real* slopes, const real* constants, index dimensions,
    const real* block, real* shares, vec* best,
) noexcept nogil:
    """The log-likelihoods of one or two components. Two have sums enough to fill the vector units."""
    cdef vec[2 * TILE] terms
    cdef vec scale, shift, distance
    cdef index m, d, v
    for m in range(count):
        for v in range(TILE):
            terms[m * TILE + v] = v_splat(constants[first + m])
    for d in range(dimensions):
        for m in range(count):
            scale = v_splat(slopes[2 * ((first + m) * dimensions + d)])
            shift = v_splat(slopes[2 * ((first + m) * dimensions + d) + 1])
            for v in range(TILE):
                distance = v_load(block + d * BLOCK + v * LANES) * scale + shift
                terms[m * TILE + v] = terms[m * TILE + v] - distance * distance
    for m in range(count):
        for v in range(TILE):
            best[v] = v_max(terms[m * TILE + v], best[v])
            v_store(shares + (first + m) * BLOCK + v * LANES, terms[m * TILE + v])


cdef inline real add_few_frames(
    uint64_t chosen, const real* shares, const real* powers, index width, real* sums
) noexcept nogil:
    """Add the rows of `powers` that have a bit in `chosen`, and return the sum of their shares."""
    cdef index t, v
    cdef real total = 0
    while chosen:
        t = lowest_bit(chosen)
        chosen &= chosen - 1
        total += shares[t]
        for v in range(width // LANES):
            v_store(sums + v * LANES, (
                v_load(sums + v * LANES) + v_splat(shares[t]) * v_load(powers + t * width + v * LANES)
            ))
    return total


cdef class Mixtures:
    """Several mixtures over one stream. `avbio._native.mixtures` describes the arrays."""

    cdef const double[::1] centre
    cdef const real[:, :, ::1] slopes
    cdef const real[::1] constants
    cdef const index[::1] bounds
    cdef index dimensions, components, count

    def __init__(self, centre, slopes, constants, bounds):
        self.centre = centre
        self.slopes = slopes
        self.constants = constants
        self.bounds = bounds
        self.dimensions = self.centre.shape[0]
        self.components = self.constants.shape[0]
        self.count = self.bounds.shape[0] - 1
        require(self.slopes.shape[0] == self.components and self.slopes.shape[1] == self.dimensions)
        require(self.bounds[0] == 0 and self.bounds[self.count] == self.components)

    cdef void gather(self, Frames frames, index first, real* block) noexcept nogil:
        """Centre BLOCK frames into `block` (dimensions, BLOCK). Past the end, repeat the last."""
        cdef index t, d
        cdef index size = min(<index>BLOCK, frames.count - first)
        cdef double[BLOCK] column
        for d in range(self.dimensions):
            read_column(frames, first, d, size, self.centre[d], column)
            for t in range(size):
                block[d * BLOCK + t] = <real>column[t]
            for t in range(size, BLOCK):
                block[d * BLOCK + t] = block[d * BLOCK + size - 1]

    cdef void evaluate(
        self, index mixture, const real* block, real* shares, real* sums, real* logs
    ) noexcept nogil:
        """One mixture on one block. Its rows of `shares`, over `sums`, are the responsibilities."""
        cdef vec[TILE] terms, best
        cdef vec share
        cdef index m, v, first = self.bounds[mixture], last = self.bounds[mixture + 1]
        cdef index dimensions = self.dimensions
        cdef const real* slopes = &self.slopes[0, 0, 0]
        cdef const real* constants = &self.constants[0]
        for v in range(TILE):
            best[v] = v_splat(-INFINITY)
        m = first
        while m + 1 < last:
            component_terms(2, m, slopes, constants, dimensions, block, shares, best)
            m += 2
        if m < last:
            component_terms(1, m, slopes, constants, dimensions, block, shares, best)
        for v in range(TILE):
            terms[v] = v_splat(0)
        for m in range(first, last):
            for v in range(TILE):
                share = v_exp(v_load(shares + m * BLOCK + v * LANES) - best[v])
                v_store(shares + m * BLOCK + v * LANES, share)
                terms[v] = terms[v] + share
        for v in range(TILE):
            terms[v] = v_max(terms[v], v_splat(1))  # less only if every term overflowed
            v_store(sums + v * LANES, terms[v])
            v_store(logs + v * LANES, best[v] + v_log(terms[v]))

    def log_likelihoods(self, array, real[:, :] table, double[::1] peaks):
        """Add each frame's best log-likelihood to `peaks`, and write every mixture's, less that
        best one, to `table` (mixtures, frames)."""
        cdef Frames frames = frames_of(array, self.dimensions)
        require(table.shape[0] == self.count and table.strides[1] == sizeof(real))
        require(table.shape[1] == frames.count == peaks.shape[0])
        cdef Scratch scratch = Scratch((self.dimensions + self.components + self.count + 2) * BLOCK)
        cdef real* block = scratch.data
        cdef real* shares = block + self.dimensions * BLOCK
        cdef real* logs = shares + self.components * BLOCK
        cdef real* sums = logs + self.count * BLOCK
        cdef real* bests = sums + BLOCK
        cdef real* cell
        cdef vec best, lowest = v_splat(0), floor = v_splat(-1e300 if IS_DOUBLE else -1e30)
        cdef index first = 0, size, s, v, t
        cdef unsigned mode
        with nogil:
            mode = flush_subnormals()
            while first < frames.count:
                size = min(<index>BLOCK, frames.count - first)
                self.gather(frames, first, block)
                for s in range(self.count):
                    self.evaluate(s, block, shares, sums, logs + s * BLOCK)
                for v in range(TILE):
                    best = v_splat(-INFINITY)
                    for s in range(self.count):
                        best = v_max(v_load(logs + s * BLOCK + v * LANES), best)
                    for s in range(self.count):
                        cell = logs + s * BLOCK + v * LANES
                        v_store(cell, v_max(v_load(cell) - best, floor))
                    v_store(bests + v * LANES, best)
                    lowest = v_min(lowest, best)
                for s in range(self.count):
                    memcpy(&table[s, first], logs + s * BLOCK, size * sizeof(real))
                for t in range(size):
                    peaks[first + t] += bests[t]
                first += BLOCK
            restore_subnormals(mode)
        return v_smallest(lowest) >= LOWEST_RESOLVED

    def accumulate(
        self, array, const real[:, :] weights, double[::1] counts, double[:, ::1] moments,
        double[::1] log_likelihood,
    ):
        """Add EM statistics, with frame t counting weights[t, s] for mixture s. A component's row
        of `moments` is its weighted sum of centred frames, then of their squares."""
        cdef Frames frames = frames_of(array, self.dimensions)
        cdef index width = whole_vectors(2 * self.dimensions)
        require(weights.shape[0] == frames.count and weights.shape[1] == self.count)
        require(counts.shape[0] == self.components == moments.shape[0])
        require(moments.shape[1] == 2 * self.dimensions and log_likelihood.shape[0] == 1)
        cdef Scratch scratch = Scratch(
            (self.dimensions + self.components + width + 3) * BLOCK + 2 * self.components * width
            + 2 * self.dimensions
        )
        cdef real* block = scratch.data
        cdef real* shares = block + self.dimensions * BLOCK
        cdef real* powers = shares + self.components * BLOCK
        cdef real* sums = powers + width * BLOCK
        cdef real* logs = sums + BLOCK
        cdef real* factors = logs + BLOCK
        cdef real* partial = factors + BLOCK
        cdef real* few = partial + self.components * width
        cdef double* frame = <double*>(few + self.components * width)
        cdef uint64_t drawn
        cdef vec negligible
        cdef index dimensions = self.dimensions, least_dense = BLOCK // SPARSE_SHARE
        cdef Scratch places = Scratch(2 * self.components)
        cdef index* owners = <index*>places.data
        cdef double* row
        cdef real value
        cdef vec share, total, lowest = v_splat(0)
        cdef index first = 0, size, used, s, m, v, t, d
        cdef unsigned mode
        with nogil:
            mode = flush_subnormals()
            while first < frames.count:
                size = min(<index>BLOCK, frames.count - first)
                self.gather(frames, first, block)
                for t in range(size):
                    read_frame(frames, first + t, dimensions, &self.centre[0], frame)
                    for d in range(dimensions):
                        value = <real>frame[d]
                        powers[t * width + d] = value
                        powers[t * width + dimensions + d] = value * value
                used = 0  # the rows of `shares` that count are moved to its top
                for s in range(self.count):
                    self.evaluate(s, block, shares, sums, logs)
                    for t in range(BLOCK):
                        factors[t] = weights[first + t, s] if t < size else 0
                    total = v_splat(0)
                    for v in range(TILE):
                        share = v_load(factors + v * LANES) * v_load(logs + v * LANES)
                        total = total + share
                        lowest = v_min(lowest, v_if_equal(share, share, share, v_splat(-INFINITY)))
                        v_store(sums + v * LANES, v_load(factors + v * LANES) / v_load(sums + v * LANES))
                    log_likelihood[0] += v_sum(total)
                    for m in range(self.bounds[s], self.bounds[s + 1]):
                        total = v_splat(0)
                        drawn = 0
                        negligible = v_splat(NEGLIGIBLE_SHARE * min(counts[m] + 1e-4, 10))
                        for v in range(TILE):
                            share = v_load(shares + m * BLOCK + v * LANES) * v_load(sums + v * LANES)
                            v_store(shares + used * BLOCK + v * LANES, share)
                            total = total + share
                            drawn |= <uint64_t>v_greater_lanes(share, negligible) << (v * LANES)
                        if bit_count(drawn) > least_dense:
                            counts[m] += v_sum(total)
                            owners[used] = m
                            used += 1
                        elif drawn:
                            counts[m] += add_few_frames(
                                drawn, shares + used * BLOCK, powers, width, few + m * width
                            )
                plain_product(partial, strided(shares, BLOCK, 1), powers, used, size, width)
                for m in range(used):
                    row = &moments[owners[m], 0]
                    for d in range(2 * self.dimensions):
                        row[d] += partial[m * width + d]
                first += BLOCK
                if first % (SPARSE_FRAMES) == 0 or first >= frames.count:
                    for m in range(self.components):
                        row = &moments[m, 0]
                        for d in range(2 * dimensions):
                            row[d] += few[m * width + d]
                    memset(few, 0, self.components * width * sizeof(real))
            restore_subnormals(mode)
        return v_smallest(lowest) >= LOWEST_RESOLVED
