// y += a x. Each item does WPI elements, a grid's width apart.
#ifndef WPI
#define WPI 1
#endif

__kernel void saxpy(float a, __global const float* x, __global float* y, uint n) {
  for (uint w = 0; w < WPI; ++w) {
    const size_t i = get_global_id(0) + w * get_global_size(0);
    if (i < n) y[i] += a * x[i];
  }
}
