# The one matrix product behind every recursion and statistic. With `max_plus` it adds where it
# would multiply and takes the maximum where it would add, which is a Viterbi step.

cdef struct Strided:
    const real* data
    index row_step
    index column_step


cdef inline Strided strided(const real* data, index row_step, index column_step) noexcept nogil:
    cdef Strided matrix
    matrix.data = data
    matrix.row_step = row_step
    matrix.column_step = column_step
    return matrix


cdef inline vec accumulate(bint max_plus, vec total, vec left, vec right) noexcept nogil:
    if max_plus:
        return v_max(total, left + right)
    return total + left * right


cdef inline vec merge(bint max_plus, vec a, vec b) noexcept nogil:
    if max_plus:
        return v_max(a, b)
    return a + b


cdef inline specialised tile(
    bint max_plus, index rows, index vectors, real* out, Strided left, const real* right,
    index inner, index columns,
) noexcept nogil:
    """Up to twelve independent sums, which fills the vector units and still fits AVX2's registers."""
    cdef vec[12] totals
    cdef vec[3] column
    cdef vec factor
    cdef index row, v, k
    for v in range(rows * vectors):
        totals[v] = v_splat(-INFINITY if max_plus else 0)
    for k in range(inner):
        for v in range(vectors):
            column[v] = v_load(right + k * columns + v * LANES)
        for row in range(rows):
            factor = v_splat(left.data[row * left.row_step + k * left.column_step])
            for v in range(vectors):
                totals[row * vectors + v] = accumulate(
                    max_plus, totals[row * vectors + v], factor, column[v]
                )
    for row in range(rows):
        for v in range(vectors):
            v_store(out + row * columns + v * LANES, totals[row * vectors + v])


cdef inline specialised one_row(
    bint max_plus, index vectors, real* out, Strided left, const real* right, index inner,
    index columns,
) noexcept nogil:
    """One or two vectors of columns. Each sum is split four ways, to hide the adder's latency."""
    cdef vec[8] totals
    cdef vec factor
    cdef index part, v, k, quad
    for part in range(8):
        totals[part] = v_splat(-INFINITY if max_plus else 0)
    for quad in range(inner // 4):
        for part in range(4):
            k = 4 * quad + part
            factor = v_splat(left.data[k * left.column_step])
            for v in range(vectors):
                totals[4 * v + part] = accumulate(
                    max_plus, totals[4 * v + part], factor, v_load(right + k * columns + v * LANES)
                )
    for k in range(inner // 4 * 4, inner):
        factor = v_splat(left.data[k * left.column_step])
        for v in range(vectors):
            totals[4 * v] = accumulate(
                max_plus, totals[4 * v], factor, v_load(right + k * columns + v * LANES)
            )
    for v in range(vectors):
        v_store(out + v * LANES, merge(
            max_plus,
            merge(max_plus, totals[4 * v], totals[4 * v + 1]),
            merge(max_plus, totals[4 * v + 2], totals[4 * v + 3]),
        ))


cdef inline specialised product(
    bint max_plus, real* out, Strided left, const real* right, index rows, index inner,
    index columns,
) noexcept nogil:
    """out (rows, columns) = left (rows, inner) by right (inner, columns). It needs a whole vector
    of columns, since a last part of one is done as the whole vector that ends there."""
    cdef index row = 0, height, column, vectors, at
    while row < rows:
        if columns == LANES and rows - row >= 8:
            height = 8
        else:
            height = 4 if rows - row >= 4 else 1
        column = 0
        while column < columns:
            vectors = min((columns - column + LANES - 1) // LANES, columns // LANES)
            vectors = 3 if height == 4 and vectors >= 3 and vectors != 4 and not max_plus else min(vectors, 2)
            at = min(column, columns - vectors * LANES)
            if height == 8:
                tile(max_plus, 8, 1, out + at, left, right + at, inner, columns)
            elif height == 4 and vectors == 3:
                tile(max_plus, 4, 3, out + at, left, right + at, inner, columns)
            elif height == 4 and vectors == 2:
                tile(max_plus, 4, 2, out + at, left, right + at, inner, columns)
            elif height == 4:
                tile(max_plus, 4, 1, out + at, left, right + at, inner, columns)
            elif vectors == 2:
                one_row(max_plus, 2, out + at, left, right + at, inner, columns)
            else:
                one_row(max_plus, 1, out + at, left, right + at, inner, columns)
            column += vectors * LANES
        row += height
        out += height * columns
        left.data += height * left.row_step


cdef void plain_product(
    real* out, Strided left, const real* right, index rows, index inner, index columns
) noexcept nogil:
    """For large products, so that not every caller holds a copy of the loops."""
    product(False, out, left, right, rows, inner, columns)


cdef void max_plus_product(
    real* out, Strided left, const real* right, index rows, index inner, index columns
) noexcept nogil:
    product(True, out, left, right, rows, inner, columns)


cdef inline specialised row_product(
    bint max_plus, real* out, const real* row, const real* right, index inner, index columns
) noexcept nogil:
    """A small model's step, where even a call would count."""
    product(max_plus, out, strided(row, 0, 1), right, 1, inner, columns)


def multiply(const real[:, :] left, const real[:, ::1] right, real[:, ::1] out):
    require(left.shape[0] == out.shape[0] > 0 and left.shape[1] == right.shape[0] > 0)
    require(right.shape[1] == out.shape[1] >= LANES)
    cdef index size = sizeof(real)
    with nogil:
        plain_product(
            &out[0, 0], strided(&left[0, 0], left.strides[0] // size, left.strides[1] // size),
            &right[0, 0], out.shape[0], right.shape[0], out.shape[1],
        )
