// Sums an array to one value in two launches: a partial per group, then one group for the partials.
// It sums floats, or shorts into a long if SHORT_TO_LONG is defined.

#ifndef WPI
#define WPI 1  // vectors per item
#endif
#ifndef VW
#define VW 1  // elements per vector
#endif
#ifndef CONTIGUOUS
#define CONTIGUOUS 0  // 1: an item's vectors are adjacent; 0: they lie a group's width apart
#endif

#ifdef SHORT_TO_LONG
#define ELEMENT short
#define RUNNING int  // one item's WPI * VW shorts cannot overflow it
#define TOTAL long
#else
#define ELEMENT float
#define RUNNING float
#define TOTAL float
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#if VW == 1
#define VECTOR(type) type
#else
#define VECTOR(type) JOIN(type, VW)
#endif

// The sum of every item's value, valid in item 0. Any group size will do.
TOTAL group_sum(TOTAL value, __local TOTAL* scratch) {
  const uint item = get_local_id(0);
  scratch[item] = value;
  for (uint live = get_local_size(0); live > 1;) {
    const uint kept = (live + 1) / 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item + kept < live) scratch[item] += scratch[item + kept];
    live = kept;
  }
  return item == 0 ? scratch[0] : 0;
}

__kernel void sum_groups(__global const ELEMENT* restrict in, __global TOTAL* restrict partials,
                         ulong n, __local TOTAL* scratch) {
  const size_t width = get_local_size(0);
  const size_t group_start = get_group_id(0) * width * WPI;
  const size_t first = group_start + get_local_id(0) * (CONTIGUOUS ? WPI : 1);
  const size_t step = CONTIGUOUS ? 1 : width;

  RUNNING sum = 0;
  if ((group_start + width * WPI) * VW <= n) {
    union {
      VECTOR(RUNNING) vector;
      RUNNING lanes[VW];
    } sums = {0};
    __global const VECTOR(ELEMENT)* vectors = (__global const VECTOR(ELEMENT)*)in + first;
#pragma unroll 8
    for (uint w = 0; w < WPI; ++w) sums.vector += JOIN(convert_, VECTOR(RUNNING))(vectors[w * step]);
#pragma unroll
    for (uint lane = 0; lane < VW; ++lane) sum += sums.lanes[lane];
  } else {
#pragma unroll 1
    for (uint w = 0; w < WPI; ++w) {
      const size_t start = (first + w * step) * VW;
      for (size_t i = start; i < start + VW && i < n; ++i) sum += in[i];
    }
  }
  const TOTAL total = group_sum(sum, scratch);
  if (get_local_id(0) == 0) partials[get_group_id(0)] = total;
}

__kernel void sum_partials(__global const TOTAL* restrict partials, __global TOTAL* restrict out,
                           uint count, __local TOTAL* scratch) {
  // Runs of 16 keep many loads in flight, and compensation keeps a long float sum accurate.
  const uint width = get_local_size(0);
  TOTAL sum = 0, lost = 0;
  for (uint first = get_local_id(0); first < count; first += 16 * width) {
    TOTAL run = -lost;
#pragma unroll
    for (uint k = 0; k < 16; ++k) run += first + k * width < count ? partials[first + k * width] : 0;
    const TOTAL next = sum + run;
    lost = (next - sum) - run;
    sum = next;
  }
  const TOTAL total = group_sum(sum, scratch);
  if (get_local_id(0) == 0) *out = total;
}
