# The arithmetic on images that is done for every frame of a video, or every pixel of a portrait.

def gabor_energies(
    const real[:, ::1] image, const real[:, ::1] across, const real[:, ::1] down, index stride,
    real[:, :, ::1] out,
):
    """Squared magnitudes of a bank of separable complex filters, at every `stride`th place where
    they fit. `across` and `down` are (taps, 3 planes of whole vectors): a wave's real part, its
    imaginary part, and a real filter that is added to the product. Filters lie across the lanes."""
    cdef index taps = across.shape[0], width = across.shape[1] // 3, x, y, v, k
    require(down.shape[0] == taps and down.shape[1] == across.shape[1] == 3 * whole_vectors(width))
    require(stride > 0 and 0 < out.shape[2] <= width and out.shape[0] > 0 and out.shape[1] > 0)
    require((out.shape[0] - 1) * stride + taps <= image.shape[0])
    require((out.shape[1] - 1) * stride + taps <= image.shape[1])
    cdef Scratch scratch = Scratch((3 * image.shape[0] + 1) * width)
    cdef real* energies = scratch.data
    cdef real* column = energies + width
    cdef const real* row
    cdef const real* tap
    cdef vec[5] sums
    with nogil:
        for x in range(out.shape[1]):
            plain_product(
                column, strided(&image[0, x * stride], image.shape[1], 1), &across[0, 0],
                image.shape[0], taps, 3 * width,
            )
            for y in range(out.shape[0]):
                for v in range(width // LANES):
                    for k in range(5):
                        sums[k] = v_splat(0)
                    for k in range(taps):
                        row = column + (y * stride + k) * 3 * width + v * LANES
                        tap = &down[k, v * LANES]
                        sums[0] = sums[0] + v_load(row) * v_load(tap)
                        sums[1] = sums[1] + v_load(row + width) * v_load(tap + width)
                        sums[2] = sums[2] + v_load(row) * v_load(tap + width)
                        sums[3] = sums[3] + v_load(row + width) * v_load(tap)
                        sums[4] = sums[4] + v_load(row + 2 * width) * v_load(tap + 2 * width)
                    sums[0] = sums[0] - sums[1] + sums[4]
                    sums[2] = sums[2] + sums[3]
                    v_store(energies + v * LANES, sums[0] * sums[0] + sums[2] * sums[2])
                memcpy(&out[y, x, 0], energies, out.shape[2] * sizeof(real))


def compare_images(const unsigned char[:, :] first, const unsigned char[:, :] second):
    """Both means, both variances, and the covariance."""
    cdef index rows = first.shape[0], columns = first.shape[1], y, x
    require(second.shape[0] == rows > 0 and second.shape[1] == columns and 0 < rows * columns < 1 << 15)
    cdef int a, b, sum_a = 0, sum_b = 0, aa = 0, bb = 0, ab = 0
    for y in range(rows):
        for x in range(columns):
            a = first[y, x]
            b = second[y, x]
            sum_a += a
            sum_b += b
            aa += a * a
            bb += b * b
            ab += a * b
    cdef double count = rows * columns, mean_a = sum_a / count, mean_b = sum_b / count
    return (
        mean_a, mean_b, max(aa / count - mean_a * mean_a, 0), max(bb / count - mean_b * mean_b, 0),
        ab / count - mean_a * mean_b,
    )


def fit_similarity(
    const double[:, ::1] sources, const float[:, ::1] targets, const unsigned char[:, ::1] usable,
    double outlier_distance, index rounds,
):
    """The shift and turn, as complex numbers, that carry the usable (n, 2) sources to their targets,
    and the lower median of all points' misses. A point that misses by `outlier_distance` counts
    half in the next round."""
    cdef index count = sources.shape[0], i, j, _, larger
    require(targets.shape[0] == usable.shape[0] == count > 0 and rounds > 0)
    require(sources.shape[1] == targets.shape[1] == 2 and usable.shape[1] == 1)
    cdef Scratch scratch = Scratch(2 * count)
    cdef double* squares = <double*>scratch.data  # of the misses
    cdef double weight, total, sx, sy, tx, ty, spread, dot, cross, a = 1, b = 0, x = 0, y = 0
    cdef double median = 0
    for _ in range(rounds):
        total = sx = sy = tx = ty = spread = dot = cross = 0
        for i in range(count):
            if usable[i, 0]:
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
