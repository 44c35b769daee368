# Pyramidal Lucas-Kanade optical flow between two small square patches.

cdef enum:
    SIDE = 16  # of a point's window
    FLOW_LEVELS = 3
    FLOW_STEPS = 8
    BORDER = SIDE + 4  # mirrored, so that a window may hang over the edge
    SAMPLED = 2 * SIDE  # the width of a resampled window, with room for its neighbours

cdef double SETTLED_PIXELS = 0.02
cdef double LEAST_TEXTURE = 1e-3  # the weaker direction's mean squared gradient


cdef void mirror(real* image, index size, index pitch) noexcept nogil:
    cdef index x, y
    for y in range(size):
        for x in range(1, BORDER + 1):
            image[y * pitch - x] = image[y * pitch + x]
            image[y * pitch + size - 1 + x] = image[y * pitch + size - 1 - x]
    for y in range(1, BORDER + 1):
        memcpy(image - y * pitch - BORDER, image + y * pitch - BORDER, (size + 2 * BORDER) * sizeof(real))
        memcpy(
            image + (size - 1 + y) * pitch - BORDER, image + (size - 1 - y) * pitch - BORDER,
            (size + 2 * BORDER) * sizeof(real),
        )


cdef void build_pyramid(
    const unsigned char[:, ::1] patch, real gain, real offset, real** levels, index pitch, real* row
) noexcept nogil:
    cdef index size = patch.shape[0], level, x, y
    cdef const unsigned char* pixels
    cdef const real* above
    cdef real* out
    for y in range(size):
        pixels = &patch[y, 0]
        out = levels[0] + y * pitch
        for x in range(size):
            out[x] = pixels[x] * gain + offset
    mirror(levels[0], size, pitch)
    for level in range(1, FLOW_LEVELS):
        for y in range(size // 2):
            above = levels[level - 1] + 2 * y * pitch - 2
            out = levels[level] + y * pitch
            for x in range(size + 4):
                row[x] = (
                    above[x - 2 * pitch] + above[x + 2 * pitch]
                    + 4 * (above[x - pitch] + above[x + pitch]) + 6 * above[x]
                )
            for x in range(size // 2):
                out[x] = (
                    row[2 * x] + row[2 * x + 4] + 4 * (row[2 * x + 1] + row[2 * x + 3]) + 6 * row[2 * x + 2]
                ) * <real>(1.0 / 256)
        size //= 2
        mirror(levels[level], size, pitch)


cdef inline specialised resample(
    const real* image, index pitch, double x, double y, index rows, index columns, real* out
) noexcept nogil:
    """A window whose corner lies between pixels, into rows of SAMPLED."""
    cdef index left = <index>floor(x), top = <index>floor(y), i, j
    cdef vec across = v_splat(<real>(x - left)), down = v_splat(<real>(y - top)), upper, lower
    cdef const real* at
    for j in range(whole_vectors(columns) // LANES):
        at = image + top * pitch + left + j * LANES
        lower = v_load(at) + (v_load(at + 1) - v_load(at)) * across
        for i in range(rows):
            at += pitch
            upper = lower
            lower = v_load(at) + (v_load(at + 1) - v_load(at)) * across
            v_store(out + i * SAMPLED + j * LANES, upper + (lower - upper) * down)


cdef inline vec scharr(const real* at, index along, index across) noexcept nogil:
    return (
        (v_load(at + along - across) - v_load(at - along - across)) * v_splat(3.0 / 32)
        + (v_load(at + along + across) - v_load(at - along + across)) * v_splat(3.0 / 32)
        + (v_load(at + along) - v_load(at - along)) * v_splat(10.0 / 32)
    )


cdef bint follow_point(
    const real* before, const real* after, index size, index pitch, double x, double y,
    double* move, real* scratch,
) noexcept nogil:
    """Improve `move`, the window's displacement at one level. False if it is flat, or leaves."""
    cdef real* model = scratch + SAMPLED + 1
    cdef real* slopes = scratch + (SIDE + 2) * SAMPLED
    cdef real* seen = slopes + SIDE * SAMPLED
    cdef vec xx = v_splat(0), xy = xx, yy = xx, dx, dy, difference
    cdef index i, j, at, step
    cdef double a, b, c, pull_x, pull_y, step_x, step_y
    resample(before, pitch, x - 1, y - 1, SIDE + 2, SIDE + 2, scratch)
    for i in range(SIDE):
        for j in range(SIDE // LANES):
            at = i * SAMPLED + j * LANES
            dx = scharr(model + at, 1, SAMPLED)
            dy = scharr(model + at, SAMPLED, 1)
            v_store(slopes + at, dx)
            v_store(slopes + at + SIDE, dy)
            xx = xx + dx * dx
            xy = xy + dx * dy
            yy = yy + dy * dy
    a = v_sum(xx)
    b = v_sum(xy)
    c = v_sum(yy)
    if a + c - sqrt((a - c) * (a - c) + 4 * b * b) < 2 * LEAST_TEXTURE * SIDE * SIDE:
        return False
    for step in range(FLOW_STEPS):
        if not (-SIDE <= x + move[0] < size and -SIDE <= y + move[1] < size):
            return False
        resample(after, pitch, x + move[0], y + move[1], SIDE, SIDE, seen)
        dx = dy = v_splat(0)
        for i in range(SIDE):
            for j in range(SIDE // LANES):
                at = i * SAMPLED + j * LANES
                difference = v_load(model + at) - v_load(seen + at)
                dx = dx + difference * v_load(slopes + at)
                dy = dy + difference * v_load(slopes + at + SIDE)
        pull_x = v_sum(dx)
        pull_y = v_sum(dy)
        step_x = (c * pull_x - b * pull_y) / (a * c - b * b)
        step_y = (a * pull_y - b * pull_x) / (a * c - b * b)
        move[0] += step_x
        move[1] += step_y
        if step_x * step_x + step_y * step_y <= SETTLED_PIXELS * SETTLED_PIXELS:
            break
    return True


def optical_flow(
    const unsigned char[:, ::1] before, const unsigned char[:, ::1] after, real gain, real offset,
    const double[:, ::1] points, double[:, ::1] moves, unsigned char[::1] found,
):
    """How each of the (n, 2) points moved into gain * after + offset, and whether it was found."""
    cdef index size = before.shape[0], pitch = size + 2 * BORDER + SIDE, level, n
    cdef index area = (size + 2 * BORDER) * pitch
    require(size == before.shape[1] == after.shape[0] == after.shape[1])
    require(size >> (FLOW_LEVELS - 1) > BORDER and points.shape[1] == 2 == moves.shape[1])
    require(points.shape[0] == moves.shape[0] == found.shape[0])
    for n in range(points.shape[0]):
        require(0 <= points[n, 0] < size and 0 <= points[n, 1] < size)
    cdef Scratch scratch = Scratch(2 * FLOW_LEVELS * area + (3 * SIDE + 2) * SAMPLED + pitch, False)
    cdef real* windows = scratch.data + 2 * FLOW_LEVELS * area
    cdef real* levels[2 * FLOW_LEVELS]
    cdef double scale, middle = (SIDE - 1) / 2.0
    with nogil:
        for level in range(2 * FLOW_LEVELS):
            levels[level] = scratch.data + level * area + BORDER * pitch + BORDER
        build_pyramid(before, 1, 0, levels, pitch, windows)
        build_pyramid(after, gain, offset, levels + FLOW_LEVELS, pitch, windows)
        for n in range(points.shape[0]):
            moves[n, 0] = moves[n, 1] = 0
            for level in range(FLOW_LEVELS - 1, -1, -1):
                scale = 1.0 / (1 << level)
                moves[n, 0] *= 2
                moves[n, 1] *= 2
                found[n] = follow_point(
                    levels[level], levels[FLOW_LEVELS + level], size >> level, pitch,
                    points[n, 0] * scale - middle, points[n, 1] * scale - middle, &moves[n, 0], windows,
                )


def fit_similarity(
    const double[:, ::1] sources, const double[:, ::1] targets, const unsigned char[::1] usable,
    double outlier_distance, index rounds,
):
    """The shift and turn, as complex numbers, that carry the usable (n, 2) sources to their targets,
    and the lower median of all points' misses. A point that misses by `outlier_distance` counts
    half in the next round."""
    cdef index count = sources.shape[0], i, j, _, larger
    require(targets.shape[0] == usable.shape[0] == count > 0 and rounds > 0)
    require(sources.shape[1] == targets.shape[1] == 2)
    cdef Scratch scratch = Scratch(2 * count)
    cdef double* squares = <double*>scratch.data  # of the misses
    cdef double weight, total, sx, sy, tx, ty, spread, dot, cross, a = 1, b = 0, x = 0, y = 0
    cdef double median = 0
    for _ in range(rounds):
        total = sx = sy = tx = ty = spread = dot = cross = 0
        for i in range(count):
            if usable[i]:
                weight = 1 / (1 + squares[i] / (outlier_distance * outlier_distance))
                total += weight
                sx += weight * sources[i, 0]
                sy += weight * sources[i, 1]
                tx += weight * targets[i, 0]
                ty += weight * targets[i, 1]
                spread += weight * (sources[i, 0] * sources[i, 0] + sources[i, 1] * sources[i, 1])
                dot += weight * (sources[i, 0] * targets[i, 0] + sources[i, 1] * targets[i, 1])
                cross += weight * (sources[i, 0] * targets[i, 1] - sources[i, 1] * targets[i, 0])
        spread -= (sx * sx + sy * sy) / total
        a = (dot - (sx * tx + sy * ty) / total) / spread
        b = (cross - (sx * ty - sy * tx) / total) / spread
        x = (tx - a * sx + b * sy) / total
        y = (ty - b * sx - a * sy) / total
        for i in range(count):
            squares[i] = (
                (targets[i, 0] - x - a * sources[i, 0] + b * sources[i, 1]) ** 2
                + (targets[i, 1] - y - b * sources[i, 0] - a * sources[i, 1]) ** 2
            )
    for i in range(count):
        larger = 0
        for j in range(count):
            larger += squares[j] >= squares[i]
        if 2 * larger > count:
            median = max(median, squares[i])
    return complex(x, y), complex(a, b), sqrt(median)
