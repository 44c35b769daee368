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


def shrink(const unsigned char[:, :] image, index step, unsigned char[:, ::1] out):
    """The mean of each `step` by `step` block. The step is a power of two."""
    cdef index columns = out.shape[1] * step, y, x, k, size
    require(step > 1 and step & (step - 1) == 0 and step <= 1024 and image.strides[1] == 1)
    require(0 < out.shape[0] * step <= image.shape[0] and 0 < columns <= image.shape[1])
    cdef Scratch scratch = Scratch(2 * columns, False)
    cdef unsigned* sums
    cdef const unsigned char* upper
    cdef const unsigned char* lower
    cdef unsigned char* means
    cdef unsigned bits = 2 * lowest_bit(step), half = 1 << (bits - 1)
    with nogil:
        for y in range(out.shape[0]):
            sums = <unsigned*>scratch.data
            size = columns // 2
            memset(sums, 0, size * sizeof(unsigned))
            for k in range(step // 2):
                upper = &image[y * step + 2 * k, 0]
                lower = &image[y * step + 2 * k + 1, 0]
                for x in range(size):
                    sums[x] += <unsigned short>(
                        upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
                    )
            while size > out.shape[1]:
                for x in range(size // 2):
                    sums[size + x] = sums[2 * x] + sums[2 * x + 1]
                sums += size
                size //= 2
            means = &out[y, 0]
            for x in range(size):
                means[x] = (sums[x] + half) >> bits
