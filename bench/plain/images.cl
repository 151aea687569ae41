// Two-dimensional kernels with one item per pixel.

__kernel void grey(__global const uchar4* rgba, __global uchar* out, int width, int height) {
  const int x = get_global_id(0);
  const int y = get_global_id(1);
  if (x < width && y < height) {
    const uchar4 p = rgba[y * width + x];
    out[y * width + x] = (77 * p.x + 150 * p.y + 29 * p.z) >> 8;
  }
}

static inline int pixel(__global const uchar* image, int dx, int dy) {
  const int w = get_global_size(0), h = get_global_size(1);
  const int x = clamp((int)get_global_id(0) + dx, 0, w - 1);
  const int y = clamp((int)get_global_id(1) + dy, 0, h - 1);
  return image[y * w + x];
}

__kernel void sobel(__global const uchar* in, __global uchar* out) {
  const int across = pixel(in, 1, -1) + 2 * pixel(in, 1, 0) + pixel(in, 1, 1) -
                     pixel(in, -1, -1) - 2 * pixel(in, -1, 0) - pixel(in, -1, 1);
  const int down = pixel(in, -1, 1) + 2 * pixel(in, 0, 1) + pixel(in, 1, 1) -
                   pixel(in, -1, -1) - 2 * pixel(in, 0, -1) - pixel(in, 1, -1);
  out[get_global_id(1) * get_global_size(0) + get_global_id(0)] =
      convert_uchar_sat(abs(across) + abs(down));
}

__kernel void box(__global const float* in, __global float* out, int width, int height) {
  const int x = get_global_id(0), y = get_global_id(1);
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int dy = -2; dy <= 2; ++dy) {
    for (int dx = -2; dx <= 2; ++dx) {
      sum += in[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    }
  }
  out[y * width + x] = sum / 25;
}

__kernel void transpose(__global const float* in, __global float* out, int width, int height) {
  const int x = get_global_id(0), y = get_global_id(1);
  out[x * height + y] = in[y * width + x];
}
