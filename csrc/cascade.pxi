# A Viola-Jones cascade of two-node trees, with a row of neighbouring windows across the lanes.
#
# Windows lie one or two pixels apart. For two, the integral image keeps its even columns before
# its odd ones, so that either way a corner of every window is one load.

cdef enum:
    WINDOW = 20
    CORNERS = 24  # of a tree: two nodes, three rectangles each

# A tree's numbers: each node's three weights and its threshold, the first node's leaf, the
# second's two leaves, and 1 if the second node takes what is below the first's threshold.
cdef enum:
    TREE_NUMBERS = 12

cdef double LEAST_DEVIATION = 10  # grey levels; a flatter window holds no face


cdef inline vec rectangle(const real* window, const int* corners) noexcept nogil:
    return (
        v_load(window + corners[0]) - v_load(window + corners[1])
        + (v_load(window + corners[3]) - v_load(window + corners[2]))
    )


cdef inline vec branch(
    const real* window, const int* corners, const real* node, vec scale, vec below, vec above
) noexcept nogil:
    cdef vec value = (
        rectangle(window, corners) * v_splat(node[0]) + rectangle(window, corners + 4) * v_splat(node[1])
    )
    if node[2] != 0:
        value = value + rectangle(window, corners + 8) * v_splat(node[2])
    value = value * scale
    return v_if_equal(v_max(value, v_splat(node[3])), value, above, below)


cdef class CascadeSearch:
    """For images up to one size. `avbio.faces.cascade` builds the arrays."""

    cdef const real[:, ::1] trees
    cdef const index[::1] stage_ends
    cdef const real[::1] stage_thresholds
    cdef Scratch corners, integral, sums
    cdef index rows, columns, half

    def __init__(self, const unsigned char[:, ::1] points, trees, stage_ends, stage_thresholds, shape):
        cdef index k, count = points.shape[0], x, y
        self.trees = trees
        self.stage_ends = stage_ends
        self.stage_thresholds = stage_thresholds
        self.rows, self.columns = shape
        require(count == CORNERS * self.trees.shape[0] and points.shape[1] == 2)
        require(self.trees.shape[1] == TREE_NUMBERS and self.rows > 0 and self.columns > 0)
        require(self.stage_ends.shape[0] == self.stage_thresholds.shape[0])
        for k in range(self.stage_ends.shape[0]):
            require(0 < self.stage_ends[k] <= self.trees.shape[0])
        self.half = self.columns // 2 + 1
        self.corners = Scratch(2 * count, False)
        self.integral = Scratch((self.rows + 2) * 2 * self.half + LANES)
        self.sums = Scratch(4 * (self.rows + 1) * (self.columns + 1), False)
        cdef int* corners = <int*>self.corners.data
        cdef unsigned char furthest = 0
        for k in range(count):
            x = points[k, 0]
            y = points[k, 1]
            furthest = max(furthest, max(points[k, 0], points[k, 1]))
            corners[k] = y * 2 * self.half + x
            corners[count + k] = y * 2 * self.half + (x & 1) * self.half + (x >> 1)
        require(furthest <= WINDOW)

    cdef void integrate(self, const unsigned char[:, ::1] image, index step) noexcept nogil:
        """`sums` has each corner's exact sum and sum of squares. `integral` has the sums about
        mid-grey, which keeps them small enough for a float, and which no feature responds to."""
        cdef index width = image.shape[1] + 1, x, y
        cdef double* sums = <double*>self.sums.data
        cdef real* integral
        cdef int value, total, squares
        memset(sums, 0, 2 * width * sizeof(double))
        for y in range(image.shape[0]):
            sums += 2 * width
            integral = self.integral.data + (y + 1) * 2 * self.half
            integral[0] = sums[0] = sums[1] = total = squares = 0
            for x in range(1, width):
                value = image[y, x - 1] - 128
                total += value
                squares += value * value
                sums[2 * x] = sums[2 * (x - width)] + total
                sums[2 * x + 1] = sums[2 * (x - width) + 1] + squares
                integral[x if step == 1 else (x & 1) * self.half + (x >> 1)] = <real>sums[2 * x]

    cdef unsigned passing(
        self, index stage, const real* window, const int* corners, vec scale
    ) noexcept nogil:
        cdef vec total = v_splat(0), second, leaf
        cdef const real* tree
        cdef index k
        for k in range(self.stage_ends[stage - 1] if stage else 0, self.stage_ends[stage]):
            tree = &self.trees[k, 0]
            leaf = v_splat(tree[8])
            second = branch(
                window, corners + CORNERS * k + 12, tree + 4, scale, v_splat(tree[9]), v_splat(tree[10])
            )
            total = total + branch(
                window, corners + CORNERS * k, tree, scale,
                v_if_equal(v_splat(tree[11]), v_splat(1), second, leaf),
                v_if_equal(v_splat(tree[11]), v_splat(1), leaf, second),
            )
        return v_equal_lanes(v_max(total, v_splat(self.stage_thresholds[stage])), total)

    def windows(self, const unsigned char[:, ::1] image, index step, unsigned char[:, ::1] found):
        """Set found[y, x] for each window at (step x, step y) that passes every stage."""
        require(1 <= step <= 2 and WINDOW <= image.shape[0] <= self.rows)
        require(WINDOW <= image.shape[1] <= min(self.columns, 100_000))
        require(found.shape[0] == (image.shape[0] - WINDOW) // step + 1)
        require(found.shape[1] == (image.shape[1] - WINDOW) // step + 1)
        cdef const int* corners = <int*>self.corners.data + (step - 1) * CORNERS * self.trees.shape[0]
        cdef index width = 2 * (image.shape[1] + 1), y, x, lane, count, stage
        cdef index across = 2 * (WINDOW - 2), down = (WINDOW - 2) * width
        cdef double area = (WINDOW - 2) * (WINDOW - 2), total, spread
        cdef const double* sums
        cdef const real* window
        cdef real[LANES] scales
        cdef unsigned alive, refused, skip
        with nogil:
            self.integrate(image, step)
            for y in range(found.shape[0]):
                x = skip = 0
                while x < found.shape[1]:
                    count = min(<index>LANES, found.shape[1] - x)
                    alive = 0
                    for lane in range(LANES):
                        sums = <double*>self.sums.data + (step * y + 1) * width
                        sums += 2 * (step * (x + min(lane, count - 1)) + 1)
                        total = sums[0] - sums[across] - sums[down] + sums[down + across]
                        sums += 1
                        spread = area * (sums[0] - sums[across] - sums[down] + sums[down + across])
                        spread = sqrt(max(spread - total * total, 1))
                        alive |= <unsigned>(spread > LEAST_DEVIATION * area and lane < count) << lane
                        scales[lane] = <real>(1 / spread)
                    window = self.integral.data + step * y * 2 * self.half + x
                    # As in OpenCV, whose counts of windows the callers' thresholds were set on, a
                    # window that fails the first stage takes the next one with it.
                    refused = alive & ~self.passing(0, window, corners, v_load(scales))
                    for lane in range(LANES):
                        alive &= ~(skip << lane)
                        skip = (refused >> lane) & ~skip & 1
                    alive &= ~refused
                    stage = 1
                    while alive and stage < self.stage_ends.shape[0]:
                        alive &= self.passing(stage, window, corners, v_load(scales))
                        stage += 1
                    for lane in range(count):
                        found[y, x + lane] = (alive >> lane) & 1
                    x += LANES
