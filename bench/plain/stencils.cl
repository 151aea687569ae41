// Finite differences with one item per cell.

__kernel void jacobi(__global const float* old, __global float* next, int nx, int ny) {
  const int i = get_global_id(0), j = get_global_id(1);
  if (i < 1 || j < 1 || i >= nx - 1 || j >= ny - 1) return;
  const int c = j * nx + i;
  next[c] = 0.25f * (old[c - 1] + old[c + 1] + old[c - nx] + old[c + nx]);
}

#define AT(i, j, k) field[((k) * ny + (j)) * nx + (i)]

__kernel void laplace(__global const float* field, __global float* out, int nx, int ny, int nz) {
  const int i = get_global_id(0), j = get_global_id(1), k = get_global_id(2);
  if (i >= nx || j >= ny || k >= nz) return;
  out[(k * ny + j) * nx + i] = AT(max(i - 1, 0), j, k) + AT(min(i + 1, nx - 1), j, k) +
                               AT(i, max(j - 1, 0), k) + AT(i, min(j + 1, ny - 1), k) +
                               AT(i, j, max(k - 1, 0)) + AT(i, j, min(k + 1, nz - 1)) -
                               6 * AT(i, j, k);
}

__kernel void upstream(__global const float* q, __global float* next, int nx, int ny, int nz) {
  const int i = get_global_id(0), j = get_global_id(1), k = get_global_id(2);
  const int west = i == 0 ? nx - 1 : i - 1;
  const int south = j == 0 ? ny - 1 : j - 1;
  const int below = k == 0 ? nz - 1 : k - 1;
  const float here = q[(k * ny + j) * nx + i];
  next[(k * ny + j) * nx + i] = here - 0.3f * (here - q[(k * ny + j) * nx + west]) -
                                0.2f * (here - q[(k * ny + south) * nx + i]) -
                                0.1f * (here - q[(below * ny + j) * nx + i]);
}

size_t cell(int di, int dj, int dk) {
  const size_t nx = get_global_size(0), ny = get_global_size(1), nz = get_global_size(2);
  return ((get_global_id(2) + nz + dk) % nz * ny + (get_global_id(1) + ny + dj) % ny) * nx +
         (get_global_id(0) + nx + di) % nx;
}

// The same scheme, with the wrapping left to size_t arithmetic.
__kernel void upstream_modulo(__global const float* q, __global float* next) {
  const float here = q[cell(0, 0, 0)];
  next[cell(0, 0, 0)] = here - 0.3f * (here - q[cell(-1, 0, 0)]) -
                        0.2f * (here - q[cell(0, -1, 0)]) - 0.1f * (here - q[cell(0, 0, -1)]);
}
