/* Vector primitives. `vec` holds LANES values of type `real` and supports + - * /.
 *
 * The compiler's flags choose the width. Compilers without GCC's vector extension get one lane,
 * which is plain C. AVBIO_DOUBLE makes `real` a double, for input that float cannot resolve.
 */
#ifndef AVBIO_SIMD_H
#define AVBIO_SIMD_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef AVBIO_DOUBLE
typedef double real;
typedef int64_t real_bits;
#define REAL_BYTES 8
#else
typedef float real;
typedef int32_t real_bits;
#define REAL_BYTES 4
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#include <immintrin.h>
#define X86 1
#endif

#if defined(__GNUC__) && !defined(AVBIO_SCALAR)
#define PRIMITIVE static inline __attribute__((always_inline))
#define SPECIALISED __attribute__((always_inline)) void
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define INTRINSIC(name) _mm512_##name##_ps
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define INTRINSIC(name) _mm256_##name##_ps
#else
#define VECTOR_BYTES 16
#ifdef X86
#define INTRINSIC(name) _mm_##name##_ps
#endif
#endif
typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits vec_bits __attribute__((vector_size(VECTOR_BYTES)));
#define SELECT(test, a, b) ((vec)(((vec_bits)(test) & (vec_bits)(a)) | (~(vec_bits)(test) & (vec_bits)(b))))
#else
#define PRIMITIVE static inline
#define SPECIALISED void
#define VECTOR_BYTES REAL_BYTES
typedef real vec;
#define SELECT(test, a, b) ((test) ? (a) : (b))
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)
#ifdef AVBIO_DOUBLE
#undef INTRINSIC
#endif

PRIMITIVE vec v_load(const real *from) { vec v; memcpy(&v, from, sizeof v); return v; }
PRIMITIVE void v_store(real *to, vec v) { memcpy(to, &v, sizeof v); }
PRIMITIVE vec v_splat(real x) { vec zero = {0}; return x - zero; }
PRIMITIVE vec v_if_equal(vec a, vec b, vec yes, vec no) { return SELECT(a == b, yes, no); }
PRIMITIVE vec v_add(vec a, vec b) { return a + b; }

/* Both return `b` if either is NaN. */
#ifdef INTRINSIC
PRIMITIVE vec v_max(vec a, vec b) { return INTRINSIC(max)(a, b); }
PRIMITIVE vec v_min(vec a, vec b) { return INTRINSIC(min)(a, b); }
#else
PRIMITIVE vec v_max(vec a, vec b) { return SELECT(a > b, a, b); }
PRIMITIVE vec v_min(vec a, vec b) { return SELECT(a < b, a, b); }
#endif

/* A bit for each lane in which a comparison holds; the place of the lowest bit, and their count. */
#if defined(INTRINSIC) && LANES == 16
#define LANES_WHERE(name, op, code) \
    PRIMITIVE unsigned name(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, code); }
#elif defined(INTRINSIC)
#define LANES_WHERE(name, op, code) \
    PRIMITIVE unsigned name(vec a, vec b) { return INTRINSIC(movemask)((vec)(a op b)); }
#else
#define LANES_WHERE(name, op, code) PRIMITIVE unsigned name(vec a, vec b) { \
    real x[LANES], y[LANES]; \
    unsigned bits = 0; \
    v_store(x, a); \
    v_store(y, b); \
    for (int i = 0; i < LANES; i++) bits |= (unsigned)(x[i] op y[i]) << i; \
    return bits; }
#endif
LANES_WHERE(v_equal_lanes, ==, _CMP_EQ_OQ)
LANES_WHERE(v_greater_lanes, >, _CMP_GT_OQ)
#ifdef __GNUC__
PRIMITIVE int lowest_bit(uint64_t bits) { return __builtin_ctzll(bits); }
PRIMITIVE int bit_count(uint64_t bits) { return __builtin_popcountll(bits); }
#else
PRIMITIVE int lowest_bit(uint64_t bits) { int i = 0; while (!(bits >> i & 1)) i++; return i; }
PRIMITIVE int bit_count(uint64_t bits) { int n = 0; for (; bits; bits &= bits - 1) n++; return n; }
#endif

/* Reductions across lanes, by folding halves together. */
#if defined(INTRINSIC) && LANES == 16
#define FOLD_WIDE(op) v = op(v, _mm512_shuffle_f32x4(v, v, 0x4e)); v = op(v, _mm512_shuffle_f32x4(v, v, 0xb1));
#elif defined(INTRINSIC) && LANES == 8
#define FOLD_WIDE(op) v = op(v, _mm256_permute2f128_ps(v, v, 1));
#else
#define FOLD_WIDE(op)
#endif
#ifdef INTRINSIC
#define REDUCTION(name, op) PRIMITIVE real name(vec v) { \
    FOLD_WIDE(op) \
    v = op(v, INTRINSIC(shuffle)(v, v, 0x4e)); \
    return op(v, INTRINSIC(shuffle)(v, v, 0xb1))[0]; }
#else
#define REDUCTION(name, op) PRIMITIVE real name(vec v) { \
    real lanes[LANES]; \
    v_store(lanes, v); \
    for (int i = 1; i < LANES; i++) v = op(v, v_splat(lanes[i])); \
    v_store(lanes, v); \
    return lanes[0]; }
#endif
REDUCTION(v_sum, v_add)
REDUCTION(v_largest, v_max)
REDUCTION(v_smallest, v_min)

#if defined(AVBIO_DOUBLE) || LANES == 1
#define EACH_LANE(name, function) PRIMITIVE vec name(vec v) { \
    real lanes[LANES]; \
    v_store(lanes, v); \
    for (int i = 0; i < LANES; i++) lanes[i] = (real)function(lanes[i]); \
    return v_load(lanes); }
EACH_LANE(v_exp, exp)
EACH_LANE(v_log, log)
#else
/* For x <= 0. exp(x) = 2^n exp(r) with |r| <= ln(2) / 2, by Taylor's series. Zero below -87.7. */
PRIMITIVE vec v_exp(vec x) {
    const float rounder = 12582912.0f + 127.0f; /* leaves n's biased exponent in the low bits */
    x = v_max(x, v_splat(-88.0f));
    vec shifted = x * 1.44269504f + rounder;
    vec n = shifted - rounder;
    vec r = x - n * 0.693359375f + n * 2.12194440e-4f; /* ln(2) in two parts */
    vec series = r * (1.0f / 720) + 1.0f / 120;
    series = (((series * r + 1.0f / 24) * r + 1.0f / 6) * r + 0.5f) * r + 1.0f;
    return (series * r + 1.0f) * (vec)((vec_bits)shifted << 23);
}

/* For normal x > 0. x = 2^n m with m near 1, and ln(m) = 2 artanh((m - 1) / (m + 1)). */
PRIMITIVE vec v_log(vec x) {
    vec_bits n = ((vec_bits)x - 0x3f3504f3) >> 23; /* the bits of sqrt(1/2) */
    vec m = (vec)((vec_bits)x - n * (1 << 23));
    vec s = (m - 1.0f) / (m + 1.0f), q = s * s;
    vec series = (((q * (2.0f / 9) + 2.0f / 7) * q + 2.0f / 5) * q + 2.0f / 3) * q + 2.0f;
    return series * s + __builtin_convertvector(n, vec) * 0.693147181f;
}
#endif

/* Subnormal numbers are very slow on many x86 cores. A kernel turns them off for its own thread,
 * and restores the mode before it returns. */
#ifdef X86
PRIMITIVE unsigned flush_subnormals(void) { unsigned mode = _mm_getcsr(); _mm_setcsr(mode | 0x8040); return mode; }
PRIMITIVE void restore_subnormals(unsigned mode) { _mm_setcsr(mode); }
PRIMITIVE int widest_vector_bits(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 128;
    return __builtin_cpu_supports("avx512f") ? 512 : 256;
}
#else
PRIMITIVE unsigned flush_subnormals(void) { return 0; }
PRIMITIVE void restore_subnormals(unsigned mode) { (void)mode; }
PRIMITIVE int widest_vector_bits(void) { return 128; }
#endif

#endif
