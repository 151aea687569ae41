// Fills and compares buffers of any scalar type, so that their contents never leave the device.
// `type` is a scalar's size in bytes, plus SIGNED or REAL. Ranges count scalars.
// WIDTH is that size if it is always the same, and otherwise 0.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define SIGNED 16
#define REAL 32
#define BYTES(type) (WIDTH ? (uint)WIDTH : (type) & 15)

// A CPU core wants one run of memory; a GPU wants neighbours to touch neighbours.
#ifdef CONTIGUOUS
#define FOR_EACH(i, first, last)                                            \
  for (ulong share = ((last) - (first)) / get_global_size(0) + 1,           \
             i = (first) + get_global_id(0) * share, end = min(i + share, (last)); \
       i < end; ++i)
#else
#define FOR_EACH(i, first, last) \
  _Pragma("unroll 1") for (ulong i = (first) + get_global_id(0); i < (last); i += get_global_size(0))
#endif

static ulong load(__global const uchar* data, ulong i, uint type) {
  if (BYTES(type) == 4) return ((__global const uint*)data)[i];
  if (BYTES(type) == 8) return ((__global const ulong*)data)[i];
  return BYTES(type) == 2 ? ((__global const ushort*)data)[i] : data[i];
}

static void store(__global uchar* data, ulong i, uint type, ulong bits) {
  if (BYTES(type) == 4) ((__global uint*)data)[i] = bits;
  else if (BYTES(type) == 8) ((__global ulong*)data)[i] = bits;
  else if (BYTES(type) == 2) ((__global ushort*)data)[i] = bits;
  else data[i] = bits;
}

static ulong real_bits(float value, uint type) {
#ifdef cl_khr_fp64
  if (BYTES(type) == 8) return as_ulong((double)value);
#endif
  if (BYTES(type) == 4) return as_uint(value);
  ushort bits;
  vstore_half(value, 0, (half*)&bits);
  return bits;
}

static float as_real(ulong bits, uint type) {
#ifdef cl_khr_fp64
  if (BYTES(type) == 8) return as_double(bits);
#endif
  const ushort low = bits;
  return BYTES(type) == 4 ? as_float((uint)bits) : vload_half(0, (const half*)&low);
}

// `bounds` is (relative, absolute, whether NaN equals NaN, unused).
#define CLOSE(a, b, bounds)                                                            \
  ((a) == (b) || (isfinite(b) && fabs((a) - (b)) <= (bounds).y + (bounds).x * fabs(b)) || \
   ((bounds).z != 0 && isnan(a) && isnan(b)))

static bool close_to(ulong got, ulong wanted, uint type, float4 bounds) {
#ifdef cl_khr_fp64
  if ((type & REAL) && BYTES(type) == 8) return CLOSE(as_double(got), as_double(wanted), bounds);
#endif
  if (type & REAL) {
    const float a = as_real(got, type), b = as_real(wanted, type);
    return CLOSE(a, b, bounds);
  }
  const uint spare = 64 - 8 * BYTES(type);
  const long a = (long)(got << spare) >> spare, b = (long)(wanted << spare) >> spare;
  const ulong gap = type & SIGNED ? abs_diff(a, b) : abs_diff(got, wanted);
  return (float)gap <= bounds.y + bounds.x * (float)(type & SIGNED ? abs(b) : wanted);
}

static uint scramble(uint x) {
  x = (x ^ (x >> 16)) * 0x85EBCA6Bu;
  x = (x ^ (x >> 13)) * 0xC2B2AE35u;
  return x ^ (x >> 16);
}

enum { CONSTANT, IOTA, UNIFORM, SIGN };

// UNIFORM gives integers in [low, low + span), where a span of 0 means 2^64, or reals in `ends`.
// SIGN gives the reals 1 and -1.
static void fill(__global uchar* data, ulong first, ulong last, uint type, uint pattern,
                 uint seed, ulong low, ulong span, float2 ends) {
  FOR_EACH(i, first, last) {
    const uint index = i - first;
    const uint noise = scramble(index * 0x9E3779B9u + seed);
    ulong bits = low;
    if (pattern != CONSTANT && (type & REAL)) {
      const float unit = ((noise >> 9) + 0.5f) * 0x1p-23f;
      const float drawn = pattern == SIGN ? (unit < 0.5f ? -1 : 1) : ends.x + (ends.y - ends.x) * unit;
      bits = real_bits(pattern == IOTA ? (float)index : drawn, type);
    } else if (pattern == IOTA) {
      bits = index;
    } else if (pattern == UNIFORM) {
      const ulong wide = upsample(noise, scramble(~noise));
      bits = low + (span == 0 ? wide : mul_hi(wide, span));
    }
    store(data, i, type, bits);
  }
}

#define PADDED 1   // every fourth scalar is the padding of a 3-vector
#define EVERY 2    // equal bits are judged too, which finds NaN

// Adds to report[slot] the number of scalars that differ, and their lowest and highest index.
static void compare(__global const uchar* got, __global const uchar* wanted, ulong first,
                    ulong last, uint type, float4 bounds, uint flags, __global uint* report,
                    uint slot) {
  const uint shift = clz(BYTES(type)) - 25;  // a block of 64 bytes has 1 << shift scalars
  uint count = 0, lowest = UINT_MAX, highest = 0;
  FOR_EACH(block, first >> shift, (last + (1 << shift) - 1) >> shift) {
    const ulong8 gap = ((__global const ulong8*)got)[block] ^ ((__global const ulong8*)wanted)[block];
    const ulong4 four = gap.lo | gap.hi;
    if ((four.x | four.y | four.z | four.w) == 0 && !(flags & EVERY)) continue;
    const ulong stop = min((block + 1) << shift, last);
#pragma unroll 1
    for (ulong at = max(block << shift, first); at < stop; ++at) {
      if ((flags & PADDED) && at % 4 == 3) continue;
      const ulong a = load(got, at, type), b = load(wanted, at, type);
      if ((a == b && !(flags & EVERY)) || close_to(a, b, type, bounds)) continue;
      ++count;
      lowest = min(lowest, (uint)(at - first));
      highest = at - first;
    }
  }
  if (count == 0) return;
  atomic_add(report + 4 * slot, count);
  atomic_max(report + 4 * slot + 1, ~lowest);
  atomic_max(report + 4 * slot + 2, highest);
}

// Where `probe` is close to `wanted`, makes `initial` differ from it. Elsewhere, sets `original`.
static void poison(__global uchar* initial, __global const uchar* original,
                   __global const uchar* probe, __global const uchar* wanted, ulong first,
                   ulong last, uint type, float4 bounds) {
  FOR_EACH(i, first, last) {
    const ulong right = load(wanted, i, type);
    ulong bits = load(original, i, type);
    if (close_to(bits, right, type, bounds) && close_to(load(probe, i, type), right, type, bounds)) {
      bits = type & REAL ? real_bits(2 * (fabs(as_real(right, type)) + bounds.y) + 1, type)
                         : right ^ (2 * (ulong)bounds.y + 1);
    }
    store(initial, i, type, bits);
  }
}

// Reads one word of every 32 bytes, which replaces whatever the caches held with clean lines.
static void evict(__global uint* data, ulong words) {
  uint seen = 0;
  FOR_EACH(i, (ulong)0, words / 8) seen |= data[8 * i];
  if (seen == 0) data[0] = 1;  // never: the buffer holds ones
}

enum { FILL, COMPARE, POISON, EVICT };

// One kernel for all, since PoCL compiles and links each by itself.
__kernel void operations(uint tool, __global uchar* out, __global const uchar* a,
                      __global const uchar* b, __global const uchar* c, ulong first,
                      ulong last, uint type, ulong4 n, float4 reals) {
  if (tool == FILL) fill(out, first, last, type, n.x, n.y, n.z, n.w, reals.xy);
  else if (tool == COMPARE) compare(a, b, first, last, type, reals, n.x, (__global uint*)out, n.y);
  else if (tool == POISON) poison(out, a, b, c, first, last, type, reals);
  else evict((__global uint*)out, last);
}
