# Runs of stored hashes that agree with consecutive probes. A hash is 64 signs, so its product with
# a probe is a sum of 16 entries from that probe's tables, one for each four bits.

cdef enum:
    DIAGONALS = 128  # alignments that are followed together, so that a table is used while in cache
    TABLE_ENTRIES = 16 * 16


cdef void fill_table(const real* probe, real* table) noexcept nogil:
    cdef index part, pattern, bit
    cdef vec total
    for part in range(16):
        for pattern in range(16):
            total = v_load(probe + 64 * LANES) if part == 0 else v_splat(0)
            for bit in range(4):
                total = total + (
                    v_splat(1 if pattern & (8 >> bit) else -1) * v_load(probe + (4 * part + bit) * LANES)
                )
            v_store(table + (16 * part + pattern) * LANES, total)


def best_runs(const real[:, :, ::1] probes, const unsigned char[:, ::1] hashes, real[::1] best):
    """`probes` is (steps, 65, LANES): a weight for each sign, and a constant. Each lane of `best`
    gets the largest sum of agreements over consecutive steps and hashes. A hash of zeros agrees
    by 0."""
    cdef index steps = probes.shape[0], count = hashes.shape[0], first, t, j, b
    require(probes.shape[1] == 65 and probes.shape[2] == LANES == best.shape[0])
    require(hashes.shape[1] == 8)
    cdef Scratch scratch = Scratch(DIAGONALS * LANES)
    cdef Scratch tables = Scratch(steps * TABLE_ENTRIES * LANES, False)
    cdef real* run
    cdef const real* table
    cdef uint64_t bits
    cdef vec low, high, top = v_splat(0)
    with nogil:
        for t in range(steps):
            fill_table(&probes[t, 0, 0], tables.data + t * TABLE_ENTRIES * LANES)
        first = 1 - steps
        while first < count:
            memset(scratch.data, 0, DIAGONALS * LANES * sizeof(real))
            for t in range(steps):
                table = tables.data + t * TABLE_ENTRIES * LANES
                for j in range(max(first + t, 0), min(first + t + DIAGONALS, count)):
                    memcpy(&bits, &hashes[j, 0], 8)
                    if not bits:
                        continue
                    run = scratch.data + (j - first - t) * LANES
                    low, high = v_splat(0), v_load(run)
                    for b in range(8):
                        high = high + v_load(table + (32 * b + (hashes[j, b] >> 4)) * LANES)
                        low = low + v_load(table + (32 * b + 16 + (hashes[j, b] & 15)) * LANES)
                    high = v_max(high + low, v_splat(0))
                    v_store(run, high)
                    top = v_max(top, high)
            first += DIAGONALS
    v_store(&best[0], top)
