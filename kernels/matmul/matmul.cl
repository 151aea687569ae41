// C = A B for row-major floats: A is m x k, B is k x n. A group of LX x LY items makes one block of
// C, and each item keeps RM rows of RN vectors of it in registers.

#ifndef LX
#define LX 16
#endif
#ifndef LY
#define LY 16
#endif
#ifndef RM
#define RM 1
#endif
#ifndef RN
#define RN 1
#endif
#ifndef VW
#define VW 1  // floats per vector
#endif
#ifndef KB
#define KB 16  // the depth of the tiles of A and B in local memory; 0 reads straight from global
#endif

#define BM (LY * RM)
#define BN (LX * RN * VW)
#define ITEMS (LX * LY)
#define RUN (RM < 4 ? RM : 4)  // an item's rows come in runs, each one load from the tile

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#if VW == 1
typedef float vector;
#else
typedef JOIN(float, VW) vector;
#endif

typedef union {
  vector all;
  float at[VW];
} lanes;

#define EACH(i, count) _Pragma("unroll") for (uint i = 0; i < (count); ++i)
#define INLINE __attribute__((always_inline))

// Where an item's row i and vector j lie in the block. Neighbouring items get neighbouring ones.
#define ROW(i) (((i) / RUN * LY + ty) * RUN + (i) % RUN)
#define VECTOR(j) ((j) * LX + tx)

// `whole` says that the block is inside the matrices and its rows are aligned. Otherwise, what lies
// outside reads as zero.
INLINE vector load_b(__global const float* b, uint row, uint column, uint n, uint k, bool whole) {
  if (whole) return *(__global const vector*)(b + row * n + column);
  lanes v;
  EACH(i, VW) v.at[i] = row < k && column + i < n ? b[row * n + column + i] : 0;
  return v.all;
}

INLINE float4 load_a(__global const float* a, uint row, uint column, uint m, uint k, bool whole) {
  if (whole) return *(__global const float4*)(a + row * k + column);
  float v[4];
  EACH(i, 4) v[i] = row < m && column + i < k ? a[row * k + column + i] : 0;
  return (float4)(v[0], v[1], v[2], v[3]);
}

#define A_PITCH (BM + 4)  // the padding spreads the transposing stores over the banks
#define A_QUADS (BM * KB / 4)
#define B_VECTORS (KB * BN / VW)
#define SHARE(count) (((count) + ITEMS - 1) / ITEMS)
#define MINE(s, count) ((count) % ITEMS == 0 || (s) * ITEMS + item < (count))

__kernel __attribute__((reqd_work_group_size(LX, LY, 1)))
void matmul(__global const float* restrict a, __global const float* restrict b,
            __global float* restrict c, uint m, uint n, uint k) {
  const uint tx = get_local_id(0), ty = get_local_id(1);
  const uint top = get_group_id(1) * BM, left = get_group_id(0) * BN;
  const bool whole = top + BM <= m && left + BN <= n && n % VW == 0 && k % (KB > 0 ? KB : 1) == 0;
  vector sums[RM][RN];
  EACH(i, RM) EACH(j, RN) sums[i][j] = 0;

#if KB == 0
#define ACCUMULATE(is_whole)                                                              \
  for (uint depth = 0; depth < k; ++depth) {                                              \
    vector row[RN];                                                                       \
    EACH(j, RN) row[j] = load_b(b, depth, left + VECTOR(j) * VW, n, k, is_whole);         \
    EACH(i, RM) {                                                                         \
      const float factor = a[(size_t)min(top + ROW(i), m - 1) * k + depth];               \
      EACH(j, RN) sums[i][j] += factor * row[j];                                          \
    }                                                                                     \
  }
  if (whole) {
    ACCUMULATE(true)
  } else {
    ACCUMULATE(false)
  }
#else
  // Two of each tile: the next is fetched into registers while this one is multiplied, and one
  // barrier per step is enough.
  __local float a_tiles[2][KB * A_PITCH] __attribute__((aligned(16)));  // transposed
  __local vector b_tiles[2][B_VECTORS];
  const uint item = ty * LX + tx;
  float4 a_next[SHARE(A_QUADS)];
  vector b_next[SHARE(B_VECTORS)];

#define FETCH(depth, is_whole)                                                                  \
  EACH(s, SHARE(A_QUADS)) if (MINE(s, A_QUADS)) {                                               \
    const uint at = s * ITEMS + item;                                                           \
    a_next[s] = load_a(a, top + at / (KB / 4), (depth) + at % (KB / 4) * 4, m, k, is_whole);    \
  }                                                                                             \
  EACH(s, SHARE(B_VECTORS)) if (MINE(s, B_VECTORS)) {                                           \
    const uint at = s * ITEMS + item;                                                           \
    b_next[s] = load_b(b, (depth) + at / (BN / VW), left + at % (BN / VW) * VW, n, k, is_whole); \
  }

  FETCH(0, false)
  for (uint depth = 0, side = 0; depth < k; depth += KB, side ^= 1) {
    EACH(s, SHARE(A_QUADS)) if (MINE(s, A_QUADS)) {
      const uint at = s * ITEMS + item;
      __local float* column = a_tiles[side] + at % (KB / 4) * 4 * A_PITCH + at / (KB / 4);
      column[0] = a_next[s].x;
      column[A_PITCH] = a_next[s].y;
      column[2 * A_PITCH] = a_next[s].z;
      column[3 * A_PITCH] = a_next[s].w;
    }
    EACH(s, SHARE(B_VECTORS)) if (MINE(s, B_VECTORS)) b_tiles[side][s * ITEMS + item] = b_next[s];
    barrier(CLK_LOCAL_MEM_FENCE);

    if (whole) {
      FETCH(min(depth + KB, k - KB), true)
    } else {
      FETCH(depth + KB, false)
    }
    EACH(d, KB) {
      float factors[RM];
      vector row[RN];
#if RUN == 4
      EACH(i, RM / 4) vstore4(*(__local float4*)&a_tiles[side][d * A_PITCH + ROW(4 * i)], i, factors);
#else
      EACH(i, RM) factors[i] = a_tiles[side][d * A_PITCH + ROW(i)];
#endif
      EACH(j, RN) row[j] = b_tiles[side][d * (BN / VW) + VECTOR(j)];
      EACH(i, RM) EACH(j, RN) sums[i][j] += factors[i] * row[j];
    }
  }
#endif

  EACH(i, RM) EACH(j, RN) {
    const uint row = top + ROW(i), column = left + VECTOR(j) * VW;
    const lanes sum = {sums[i][j]};
    if (whole) {
      *(__global vector*)(c + row * n + column) = sum.all;
    } else {
      EACH(lane, VW) if (row < m && column + lane < n) c[row * n + column + lane] = sum.at[lane];
    }
  }
}
