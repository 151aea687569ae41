__kernel void saxpy(__global const float* x, __global const float* y, __global float* out, int n) {
  const int i = get_global_id(0);
  if (i < n) out[i] = 2.5f * x[i] + y[i];
}
