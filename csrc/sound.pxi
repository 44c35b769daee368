# Short-time analysis of sound. Frames lie across the lanes, so a transform needs no shuffles.

cdef class Framer:
    """Cuts windowed frames, LANES at a time. Frame i is centred on sample i * hop."""

    cdef const float[::1] samples
    cdef const real[::1] window
    cdef index hop, length, count
    cdef real emphasis
    cdef bint centred
    cdef Scratch span

    def __init__(self, samples, window, index hop, real emphasis, bint centred):
        self.samples = samples
        self.window = window
        self.hop = hop
        self.length = self.window.shape[0]
        require(hop > 0 and self.length > 0)
        self.count = (self.samples.shape[0] + hop - 1) // hop
        self.emphasis = emphasis
        self.centred = centred
        self.span = Scratch((LANES - 1) * hop + self.length)

    cdef void cut(self, index first, real* out) noexcept nogil:
        """(length, LANES) frames from `first` on. There is silence beyond the ends."""
        cdef index hop = self.hop, length = self.length, size = (LANES - 1) * hop + length
        cdef index start = first * hop - length // 2, i, lane
        cdef const float* samples = &self.samples[0]
        cdef real* span = self.span.data
        cdef real emphasis = self.emphasis
        cdef vec mean = v_splat(0)
        if start <= 0 or start + size > self.samples.shape[0]:
            memset(span, 0, size * sizeof(real))
        if start <= 0:
            span[-start] = samples[0]
        for i in range(max(1 - start, 0), min(size, self.samples.shape[0] - start)):
            span[i] = samples[start + i] - emphasis * samples[start + i - 1]
        for i in range(length):
            for lane in range(LANES):
                out[i * LANES + lane] = span[lane * hop + i]
        if self.centred:
            for i in range(length):
                mean = mean + v_load(out + i * LANES)
            mean = mean * v_splat(<real>1 / length)
        for i in range(length):
            v_store(out + i * LANES, (v_load(out + i * LANES) - mean) * v_splat(self.window[i]))


cdef void store_rows(const real* values, real[:, ::1] out, index first) noexcept nogil:
    """(columns, LANES) into the rows of `out` from `first` on."""
    cdef index lane, column
    for lane in range(min(<index>LANES, out.shape[0] - first)):
        for column in range(out.shape[1]):
            out[first + lane, column] = values[column * LANES + lane]


cdef void transform(real* points, index count, const real* turns) noexcept nogil:
    """An FFT in place, of `count` (real, imaginary) pairs of vectors, into bit-reversed order.
    `turns` has the cosine and sine of -pi k / count."""
    cdef index half = count // 2, block, k
    cdef real* a
    cdef real* b
    cdef vec cosine, sine, x, y
    while half:
        for k in range(half):
            cosine = v_splat(turns[2 * k * (count // half)])
            sine = v_splat(turns[2 * k * (count // half) + 1])
            a = points + 2 * k * LANES
            for block in range(count // (2 * half)):
                b = a + 2 * half * LANES
                x = v_load(a) - v_load(b)
                y = v_load(a + LANES) - v_load(b + LANES)
                v_store(a, v_load(a) + v_load(b))
                v_store(a + LANES, v_load(a + LANES) + v_load(b + LANES))
                v_store(b, x * cosine - y * sine)
                v_store(b + LANES, x * sine + y * cosine)
                a = b + 2 * half * LANES
        half //= 2


def band_powers(
    Framer framer, const real[:, ::1] turns, const index[::1] places, const real[:, ::1] filters,
    const index[:, ::1] reaches, real[:, ::1] out,
):
    """Each frame's power spectrum through `filters` (bands, bins), which are zero outside their
    `reaches`. `places` is the bit-reversed order of half the FFT's size."""
    cdef index half = places.shape[0], bands = filters.shape[0], first = 0, k, band
    require(half > 0 and half & (half - 1) == 0 and framer.length <= 2 * half)
    require(turns.shape[0] == filters.shape[1] == half + 1 and turns.shape[1] == 2)
    require(out.shape[0] == framer.count and out.shape[1] == bands == reaches.shape[0])
    for k in range(half):
        require(0 <= places[k] < half)
    for band in range(bands):
        require(0 <= reaches[band, 0] <= reaches[band, 1] <= half + 1)
    cdef Scratch scratch = Scratch((3 * half + 1 + bands) * LANES)
    cdef real* points = scratch.data
    cdef real* power = points + 2 * half * LANES
    cdef real* sums = power + (half + 1) * LANES
    cdef const real* a
    cdef const real* b
    cdef vec odd_x, odd_y, x, y, cosine, sine
    cdef unsigned mode
    with nogil:
        mode = flush_subnormals()
        while first < framer.count:
            # Even and odd samples are the real and imaginary parts of a transform of half the size.
            framer.cut(first, points)
            memset(points + framer.length * LANES, 0, (2 * half - framer.length) * LANES * sizeof(real))
            transform(points, half, &turns[0, 0])
            for k in range(half + 1):
                a = points + 2 * LANES * places[k & (half - 1)]
                b = points + 2 * LANES * places[(half - k) & (half - 1)]
                odd_x = v_load(a + LANES) + v_load(b + LANES)
                odd_y = v_load(b) - v_load(a)
                cosine = v_splat(turns[k, 0])
                sine = v_splat(turns[k, 1])
                x = v_load(a) + v_load(b) + odd_x * cosine - odd_y * sine
                y = v_load(a + LANES) - v_load(b + LANES) + odd_x * sine + odd_y * cosine
                v_store(power + k * LANES, (x * x + y * y) * v_splat(0.25))
            for band in range(bands):
                x = v_splat(0)
                for k in range(reaches[band, 0], reaches[band, 1]):
                    x = x + v_load(power + k * LANES) * v_splat(filters[band, k])
                v_store(sums + band * LANES, x)
            store_rows(sums, out, first)
            first += LANES
        restore_subnormals(mode)


def autocorrelations(Framer framer, index first, real[:, ::1] out):
    """Of the frames from `first` on, a row each, at lags from zero."""
    cdef index lags = out.shape[1], room = lags + 16, done = 0, lag, i, k
    require(0 <= first <= framer.count - out.shape[0])
    cdef Scratch scratch = Scratch((framer.length + 2 * room) * LANES)
    cdef real* frames = scratch.data
    cdef real* sums = frames + (framer.length + room) * LANES
    cdef vec[8] totals
    cdef vec value
    cdef unsigned mode
    with nogil:
        mode = flush_subnormals()
        while done < out.shape[0]:
            framer.cut(first + done, frames)
            lag = 0
            while lag < lags:
                for k in range(8):
                    totals[k] = v_splat(0)
                for i in range(framer.length - lag):
                    value = v_load(frames + i * LANES)
                    for k in range(8):
                        totals[k] = totals[k] + value * v_load(frames + (i + lag + k) * LANES)
                for k in range(8):
                    v_store(sums + (lag + k) * LANES, totals[k])
                lag += 8
            store_rows(sums, out, done)
            done += LANES
        restore_subnormals(mode)
