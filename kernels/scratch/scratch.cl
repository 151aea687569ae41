// Each item stirs four uint4 of scratch. Which one it reads depends on the data, so the compiler
// cannot simply give each a register.

#define PRIVATE 0
#define LOCAL_STRIDED 1      // an item's four are adjacent, so items collide in the same banks
#define LOCAL_INTERLEAVED 2  // neighbouring items' values are adjacent
#ifndef LAYOUT
#define LAYOUT PRIVATE
#endif

__kernel void scratch(__global const uint* restrict seeds, __global uint* restrict out, uint n,
                      uint rounds, __local uint4* shared) {
  const size_t i = get_global_id(0);
  if (i >= n) return;
#if LAYOUT == PRIVATE
  uint4 own[4];
#define SLOT(k) own[k]
#elif LAYOUT == LOCAL_STRIDED
#define SLOT(k) shared[4 * get_local_id(0) + (k)]
#else
#define SLOT(k) shared[(k) * get_local_size(0) + get_local_id(0)]
#endif

  uint4 state = seeds[i] + (uint4)(0, 1, 2, 3);
  for (uint k = 0; k < 4; ++k) SLOT(k) = state * (2 * k + 3);
  for (uint round = 0; round < rounds; ++round) {
    state = (state.yzwx ^ SLOT(state.x >> 30)) * 1664525u + 1013904223u;
    SLOT(round % 4) += state;
  }
  out[i] = state.x ^ state.y ^ state.z ^ state.w;
}
