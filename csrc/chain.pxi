# The joint state space of coupled streams, and the steps that every recursion over it shares.
#
# The streams are split into a head and a tail. A joint state is (h, l), stored at h * width + l,
# where width is the tail's size in whole vectors. The probability of going from r to (h, l) is
# head[h, r] * tail[r, l]. That keeps a large model in cache; a small one is all tail.

cdef struct Layout:
    index heads
    index tails
    index width
    index size  # heads * width
    index used  # size, less the padding at the very end
    index rows  # states summed over the streams: the rows of an emission table


cdef struct Steps:  # probabilities, or their logarithms
    const real* initial  # (size,)
    const real* head  # (heads, size)
    const real* tail  # (size, width)
    const real* tail_into  # (tails, size): the transpose


cdef struct Segment:
    const real** rows  # each emission row, from the segment's first frame
    index frames


cdef class Chain:
    """A model's transitions. `avbio._native.chain` builds the arrays."""

    cdef Layout layout
    cdef Steps plain, logs
    cdef const real* members  # (rows, size): 1 where the joint state holds that row's state
    cdef const real* memberships  # (size, rows in whole vectors): the transpose
    cdef const real* padding  # (size,): 1 where there is no state
    cdef const real* extremes  # (2, size): each state's least and greatest log transition
    cdef const index[:, ::1] rows_of  # (size, streams): the rows that each state is made of
    cdef index head_streams, head_rows
    cdef list arrays

    def __init__(
        self, index heads, index tails, index rows, plain, logs, members, memberships, padding,
        extremes, rows_of, index head_streams,
    ):
        cdef index width = whole_vectors(tails), size = heads * width
        self.layout = Layout(heads, tails, width, size, size - width + tails, rows)
        self.arrays = []
        self.plain = self.hold_steps(plain)
        self.logs = self.hold_steps(logs)
        self.members = self.hold(members, rows * size)
        self.memberships = self.hold(memberships, size * whole_vectors(rows))
        self.padding = self.hold(padding, size)
        self.extremes = self.hold(extremes, 2 * size)
        self.rows_of = rows_of
        require(self.rows_of.shape[0] == size and 0 <= head_streams < self.rows_of.shape[1])
        require(0 <= rows_of.min() and rows_of.max() < rows)
        self.head_streams = head_streams
        self.head_rows = self.rows_of[0, head_streams]

    cdef const real* hold(self, array, index count) except NULL:
        cdef const real[::1] values = array.reshape(-1)
        require(values.shape[0] == count > 0)
        self.arrays.append(values)
        return &values[0]

    cdef Steps hold_steps(self, arrays) except *:
        initial, head, tail, tail_into = arrays
        return Steps(
            self.hold(initial, self.layout.size),
            self.hold(head, self.layout.heads * self.layout.size),
            self.hold(tail, self.layout.size * self.layout.width),
            self.hold(tail_into, self.layout.tails * self.layout.size),
        )


cdef class Segments:
    """Stretches of an emission table. Row k of stretch n begins at frame starts[n, k], so
    streams can be shifted against each other without scoring their frames again."""

    cdef const real[:, ::1] table
    cdef const index[:, :] starts
    cdef const index[::1] lengths
    cdef index count, total, longest
    cdef Scratch pointers

    def __init__(self, table, starts, lengths):
        cdef index n, k
        self.table = table
        self.starts = starts
        self.lengths = lengths
        self.count = self.lengths.shape[0]
        require(self.starts.shape[0] == self.count and self.starts.shape[1] == self.table.shape[0])
        for n in range(self.count):
            require(self.lengths[n] > 0)
            for k in range(self.table.shape[0]):
                require(0 <= self.starts[n, k] <= self.table.shape[1] - self.lengths[n])
            self.total += self.lengths[n]
            self.longest = max(self.longest, self.lengths[n])
        self.pointers = Scratch(2 * self.table.shape[0])

    cdef Segment at(self, index n) noexcept nogil:
        cdef Segment segment
        cdef index k
        segment.rows = <const real**>self.pointers.data
        segment.frames = self.lengths[n]
        for k in range(self.table.shape[0]):
            segment.rows[k] = &self.table[k, self.starts[n, k]]
        return segment


cdef inline specialised joint_emissions(
    Chain chain, Segment segment, index t, real* out
) noexcept nogil:
    """Each joint state's log-likelihood of frame t: the sum of its streams' rows."""
    cdef index k, h, v, j = 0, other, size = chain.layout.size, width = chain.layout.width
    cdef vec first, second, value
    cdef real head
    while j < width:
        other = min(j + LANES, width - LANES)  # two vectors share each load of the table
        first = second = v_splat(0)
        for k in range(chain.head_rows, chain.layout.rows):
            value = v_splat(segment.rows[k][t])
            first = first + value * v_load(chain.members + k * size + j)
            second = second + value * v_load(chain.members + k * size + other)
        v_store(out + j, first)
        v_store(out + other, second)
        j += 2 * LANES
    if chain.head_streams:
        for h in range(chain.layout.heads - 1, -1, -1):  # the first holds the tail's until the end
            head = 0
            for k in range(chain.head_streams):
                head += segment.rows[chain.rows_of[h * width, k]][t]
            for v in range(width // LANES):
                v_store(out + h * width + v * LANES, v_load(out + v * LANES) + v_splat(head))


cdef inline specialised advance(
    bint max_plus, Layout layout, Steps steps, const real* now, real* weighted, real* out
) noexcept nogil:
    """Carry `now` through one transition. `weighted` is scratch for (heads, size)."""
    cdef index h, v
    cdef vec head
    if layout.heads == 1:
        row_product(max_plus, out, now, steps.tail, layout.used, layout.width)
        return
    for h in range(layout.heads):
        for v in range(layout.size // LANES):
            head = v_load(steps.head + h * layout.size + v * LANES)
            if max_plus:
                head = head + v_load(now + v * LANES)
            else:
                head = head * v_load(now + v * LANES)
            v_store(weighted + h * layout.size + v * LANES, head)
    (max_plus_product if max_plus else plain_product)(
        out, strided(weighted, layout.size, 1), steps.tail, layout.heads, layout.used, layout.width
    )
