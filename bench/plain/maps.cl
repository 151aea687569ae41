// One item per element, as people first write them.

__kernel void add(__global const float* a, __global const float* b, __global float* c) {
  const size_t i = get_global_id(0);
  c[i] = a[i] + b[i];
}

__kernel void invert(__global const uchar* in, __global uchar* out, const int n) {
  int i = get_global_id(0);
  if (i < n) out[i] = 255 - in[i];
}

#define ELEMENT get_global_id(0)

kernel void waves(global const float* x, global float* y, uint n) {
  if (ELEMENT >= n) return;
  const float v = x[ELEMENT];
  y[ELEMENT] = exp(-v) * sin(6.0f * v) + sqrt(v);
}

__kernel void widen(__global short* samples, __global float* out, float gain) {
  out[get_global_id(0)] = gain * samples[get_global_id(0)];
}

__kernel void gather(__global const float* table, __global const int* index, __global float* out,
                     int n) {
  const int i = get_global_id(0);
  if (i >= n) return;
  out[i] = table[index[i]];
}
