// A 7 x 7 weighted blur. An item makes WX x WY pixels.
__kernel void blur(__global const float* in, __global float* out, int n) {
  const int left = get_global_id(0) * WX, top = get_global_id(1) * WY;
  if (left >= n || top >= n) return;
  float sums[WY][WX] = {{0}};
#pragma unroll
  for (int j = -3; j < WY + 3; ++j) {
#pragma unroll
    for (int i = -3; i < WX + 3; ++i) {
      const float pixel = in[clamp(top + j, 0, n - 1) * n + clamp(left + i, 0, n - 1)];
#pragma unroll
      for (int y = 0; y < WY; ++y) {
#pragma unroll
        for (int x = 0; x < WX; ++x) {
          const int dx = i - x, dy = j - y;
          if (dx >= -3 && dx <= 3 && dy >= -3 && dy <= 3) {
            sums[y][x] += pixel * (1.0f / (1 + dx * dx + dy * dy));
          }
        }
      }
    }
  }
#pragma unroll
  for (int y = 0; y < WY; ++y) {
#pragma unroll
    for (int x = 0; x < WX; ++x) {
      if (left + x < n && top + y < n) out[(top + y) * n + left + x] = sums[y][x];
    }
  }
}
