// Written by ndtune: each item of one kernel does the work of NDTUNE_X * NDTUNE_Y * NDTUNE_Z logical
// items, which are those of the original launch. ndtune_turn numbers them. An NDTUNE_END_ is the
// original global size along a dimension in which the launch is padded beyond it.
#ifndef NDTUNE_X
#define NDTUNE_X 1
#define NDTUNE_Y 1
#define NDTUNE_Z 1
#define NDTUNE_CONTIGUOUS 0
#define NDTUNE_OVERLAP 0
#endif
#ifndef NDTUNE_END_X
#define NDTUNE_END_X 0
#endif
#ifndef NDTUNE_END_Y
#define NDTUNE_END_Y 0
#endif
#ifndef NDTUNE_END_Z
#define NDTUNE_END_Z 0
#endif
#define NDTUNE_TURNS (NDTUNE_X * NDTUNE_Y * NDTUNE_Z)
#define NDTUNE_ALONG(d, x, y, z, beyond) (d == 0 ? x : d == 1 ? y : d == 2 ? z : beyond)
#define NDTUNE_FACTOR(d) NDTUNE_ALONG(d, NDTUNE_X, NDTUNE_Y, NDTUNE_Z, 1)
#define NDTUNE_END(d) NDTUNE_ALONG(d, NDTUNE_END_X, NDTUNE_END_Y, NDTUNE_END_Z, 0)

// The id without the offset. A negative number belongs to a kernel that is not rewritten.
size_t ndtune_place(int ndtune_turn, uint ndtune_d) {
  const size_t ndtune_first = get_group_id(ndtune_d) * get_local_size(ndtune_d);
  const uint ndtune_step = (uint)ndtune_turn /
      NDTUNE_ALONG(ndtune_d, 1, NDTUNE_X, NDTUNE_X * NDTUNE_Y, 1) % NDTUNE_FACTOR(ndtune_d);
  return NDTUNE_CONTIGUOUS
      ? (ndtune_first + get_local_id(ndtune_d)) * NDTUNE_FACTOR(ndtune_d) + ndtune_step
      : ndtune_first * NDTUNE_FACTOR(ndtune_d) + get_local_id(ndtune_d) +
            ndtune_step * get_local_size(ndtune_d);
}

size_t ndtune_id(int ndtune_turn, uint ndtune_d) {
  return ndtune_turn < 0 || NDTUNE_FACTOR(ndtune_d) == 1
      ? get_global_id(ndtune_d)
      : get_global_offset(ndtune_d) + ndtune_place(ndtune_turn, ndtune_d);
}

size_t ndtune_size(int ndtune_turn, uint ndtune_d) {
  if (ndtune_turn < 0) return get_global_size(ndtune_d);
  return NDTUNE_END(ndtune_d) ? (size_t)NDTUNE_END(ndtune_d)
                              : get_global_size(ndtune_d) * NDTUNE_FACTOR(ndtune_d);
}

bool ndtune_inside(int ndtune_turn) {
  bool ndtune_all = true;
#if NDTUNE_END_X
  ndtune_all &= ndtune_place(ndtune_turn, 0) < NDTUNE_END_X;
#endif
#if NDTUNE_END_Y
  ndtune_all &= ndtune_place(ndtune_turn, 1) < NDTUNE_END_Y;
#endif
#if NDTUNE_END_Z
  ndtune_all &= ndtune_place(ndtune_turn, 2) < NDTUNE_END_Z;
#endif
  return ndtune_all;
}

// With NDTUNE_OVERLAP the kernel's pointers are restrict, which lets a GPU overlap logical items.
// It takes another loop if some are equal. A compiler that could see through the test would use one
// of two equal pointers for the other, and so break the promise of restrict itself.
#if NDTUNE_OVERLAP
#define NDTUNE_RESTRICT restrict
int ndtune_hidden(int ndtune_value) {
  volatile int ndtune_copy = ndtune_value;
  return ndtune_copy;
}
#else
#define NDTUNE_RESTRICT
#define ndtune_hidden(value) 0
#endif

int ndtune_same(__global const void* ndtune_a, __global const void* ndtune_b) {
  return ndtune_a == ndtune_b;
}

// The second pointer, if the two are equal.
__global void* ndtune_merge(__global const void* ndtune_a, __global const void* ndtune_b) {
  return (__global void*)(ndtune_hidden(ndtune_a == ndtune_b) ? ndtune_b : ndtune_a);
}

#define NDTUNE_LOOP for (int ndtune_turn = 0; ndtune_turn < NDTUNE_TURNS; ++ndtune_turn)
#define NDTUNE_EACH_TURN _Pragma("unroll") NDTUNE_LOOP
#define NDTUNE_EACH_TURN_INSIDE _Pragma("unroll 1") NDTUNE_LOOP if (ndtune_inside(ndtune_turn))
#define NDTUNE_AS_WRITTEN enum { ndtune_turn = -1 };

#undef get_global_id
#undef get_global_size
#define get_global_id NDTUNE_ID
#define get_global_size NDTUNE_SIZE
#define NDTUNE_ID(d) ndtune_id(ndtune_turn, d)
#define NDTUNE_SIZE(d) ndtune_size(ndtune_turn, d)
