// Element i goes through function i % 4, each an iteration of its own.

#ifndef GROUPED
#define GROUPED 0  // 1: a group takes elements of one kind, trading adjacent loads for one branch
#endif

#define STEPS 32

uint congruential(uint x) {
  for (uint k = 0; k < STEPS; ++k) x = (x ^ k) * 1664525u + 1013904223u;
  return x;
}

uint shifting(uint x) {
  for (uint k = 0; k < STEPS; ++k) {
    x ^= x << 13;
    x ^= x >> 17;
  }
  return x;
}

uint squaring(uint x) {
  for (uint k = 0; k < STEPS; ++k) x += (x * x) | 5;
  return x;
}

uint rotating(uint x) {
  for (uint k = 0; k < STEPS; ++k) x = rotate(x, 7u) + (x ^ 0x9E3779B9u);
  return x;
}

__kernel void dispatch(__global const uint* restrict in, __global uint* restrict out, uint n) {
#if GROUPED
  const uint kind = get_group_id(0) % 4;
  const size_t i = 4 * (get_group_id(0) / 4 * get_local_size(0) + get_local_id(0)) + kind;
#else
  const size_t i = get_global_id(0);
  const uint kind = i % 4;
#endif
  if (i >= n) return;
  const uint x = in[i];
  if (kind < 2) {
    out[i] = kind == 0 ? congruential(x) : shifting(x);
  } else {
    out[i] = kind == 2 ? squaring(x) : rotating(x);
  }
}
