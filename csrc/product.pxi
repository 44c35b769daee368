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


cdef inline void eight_rows(
    bint max_plus, real* out, Strided left, const real* right, index inner, index columns
) noexcept nogil:
    """One vector of columns for eight rows: enough independent sums to fill the vector units."""
    cdef vec[8] totals
    cdef vec column
    cdef index row, k
    for row in range(8):
        totals[row] = v_splat(-INFINITY if max_plus else 0)
    for k in range(inner):
        column = v_load(right + k * columns)
        for row in range(8):
            totals[row] = accumulate(
                max_plus, totals[row],
                v_splat(left.data[row * left.row_step + k * left.column_step]), column,
            )
    for row in range(8):
        v_store(out + row * columns, totals[row])


cdef inline void one_row(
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


cdef inline void product(
    bint max_plus, real* out, Strided left, const real* right, index rows, index inner,
    index columns,
) noexcept nogil:
    """out (rows, columns) = left (rows, inner) by right (inner, columns), in whole vectors."""
    cdef index row = 0, column
    while row < rows:
        column = 0
        if rows - row >= 8:
            while column < columns:
                eight_rows(max_plus, out + column, left, right + column, inner, columns)
                column += LANES
            row += 8
            out += 8 * columns
            left.data += 8 * left.row_step
            continue
        while column + LANES < columns:
            one_row(max_plus, 2, out + column, left, right + column, inner, columns)
            column += 2 * LANES
        if column < columns:
            one_row(max_plus, 1, out + column, left, right + column, inner, columns)
        row += 1
        out += columns
        left.data += left.row_step
