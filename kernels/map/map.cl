// c = f(a) + f(b), with f(x) = log(sqrt(exp(cos(sin x)))).

#ifndef WPI
#define WPI 1  // vectors per item, a group's width apart
#endif
#ifndef VW
#define VW 1  // elements per vector
#endif
#ifndef STAGED
#define STAGED 0  // 1: the group copies its inputs to local memory first
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#if VW == 1
typedef float vector;
#else
typedef JOIN(float, VW) vector;
#endif

#define F(x) log(sqrt(exp(cos(sin(x)))))

__kernel void map(__global const vector* restrict a, __global const vector* restrict b,
                  __global vector* restrict c, uint n, __local vector* stage) {
  const uint width = get_local_size(0);
  const uint first = get_group_id(0) * width * WPI;
  const uint vectors = n / VW;

#if STAGED
  for (uint k = get_local_id(0); k < width * WPI && first + k < vectors; k += width) {
    stage[k] = a[first + k];
    stage[width * WPI + k] = b[first + k];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
#endif

  for (uint w = 0; w < WPI; ++w) {
    const uint k = w * width + get_local_id(0);
    if (first + k >= vectors) break;
    const vector x = STAGED ? stage[k] : a[first + k];
    const vector y = STAGED ? stage[width * WPI + k] : b[first + k];
    c[first + k] = F(x) + F(y);
  }

#if VW > 1
  if (get_global_id(0) == 0) {
    for (uint i = vectors * VW; i < n; ++i) {
      ((__global float*)c)[i] = F(((__global const float*)a)[i]) + F(((__global const float*)b)[i]);
    }
  }
#endif
}
