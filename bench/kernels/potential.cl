// The potential at each of n points in a plane, from all the others.
__kernel void potential(__global const float* x, __global const float* y, __global float* out, int n) {
  const int i = get_global_id(0);
  if (i >= n) return;
  float sum = 0;
  for (int j = 0; j < n; ++j) {
    const float dx = x[j] - x[i], dy = y[j] - y[i];
    sum += rsqrt(dx * dx + dy * dy + 0.01f);
  }
  out[i] = sum;
}
