__kernel void advection(__global const float* u, __global float* next, int n) {
  const int x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
  if (x >= n || y >= n || z >= n) return;
  const float here = u[(z * n + y) * n + x];
  const float west = u[(z * n + y) * n + (x + n - 1) % n];
  const float south = u[(z * n + (y + n - 1) % n) * n + x];
  const float below = u[((z + n - 1) % n * n + y) * n + x];
  next[(z * n + y) * n + x] =
      here - 0.3f * (here - west) - 0.2f * (here - south) - 0.1f * (here - below);
}
