// One step of periodic 3-D advection, in two schemes over the same access pattern:
// upstream3d, or leapfrog3d if LEAPFROG is defined.
// cx, cy and cz are the Courant numbers, and x varies fastest.

#ifndef VW
#define VW 1  // cells per item along x, moved as one vector where rows are aligned
#endif
#ifndef WZ
#define WZ 1  // planes per item along z; an item keeps the planes that it has read
#endif
#ifndef TILE
#define TILE 0  // 1: neighbours along x and y come from a tile in local memory
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#if VW == 1
typedef float vector;
#else
typedef JOIN(float, VW) vector;
#endif

typedef union {
  vector all;
  float at[VW];
} cells;

#define EACH_CELL(i) _Pragma("unroll") for (uint i = 0; i < VW; ++i)

// Items past the grid's end wrap around, which makes them the right neighbours in a tile.
uint wrap(uint i, uint n) { return i < n ? i : i % n; }
uint before(uint i, uint n) { return i == 0 ? n - 1 : i - 1; }

vector load(__global const float* row, uint x, uint nx) {
  cells loaded;
  if (nx % VW == 0) {
    loaded.all = *(__global const vector*)(row + x);
  } else {
    EACH_CELL(i) loaded.at[i] = row[wrap(x + i, nx)];
  }
  return loaded.all;
}

void store(__global float* row, uint x, uint nx, vector value) {
  const cells stored = {value};
  if (nx % VW == 0) {
    *(__global vector*)(row + x) = value;
  } else {
    EACH_CELL(i) if (x + i < nx) row[x + i] = stored.at[i];
  }
}

// An item's place in the grid and in its group's tile. Items at the tile's edge read
// their outer neighbours from the grid.
typedef struct {
  uint x, y, z, nx, ny, nz;
  bool inside;
  uint pitch;
  __local float* spot;
} place;

place locate(uint nx, uint ny, uint nz, __local float* tile) {
  const uint x = get_global_id(0) * VW, y = get_global_id(1), z = get_global_id(2) * WZ;
  const uint pitch = get_local_size(0) * VW;
  const uint row = get_local_id(2) * get_local_size(1) + get_local_id(1);
  const place p = {TILE ? wrap(x, nx) : x, TILE ? wrap(y, ny) : y, z, nx, ny, nz, x < nx && y < ny,
                   pitch, TILE ? tile + row * pitch + get_local_id(0) * VW : tile};
  return p;
}

uint row_at(place p, uint y, uint z) { return (z * p.ny + y) * p.nx; }

typedef struct {
  cells west, east, south, north;
} neighbours;

// The neighbours of `value` in plane z. East and north are only fetched if `both_sides` is set.
// With a tile, every item of the group must call this.
void around(__global const float* u, place p, uint z, vector value, bool both_sides,
            neighbours* found) {
  const bool west_edge = !TILE || get_local_id(0) == 0;
  const bool south_edge = !TILE || get_local_id(1) == 0;
  const bool east_edge = !TILE || get_local_id(0) + 1 == get_local_size(0);
  const bool north_edge = !TILE || get_local_id(1) + 1 == get_local_size(1);
  __global const float* row = u + row_at(p, p.y, z);
  const cells centre = {value};
  neighbours n = {centre, centre, centre, centre};
  if (west_edge) n.west.at[0] = row[before(p.x, p.nx)];
  if (south_edge) n.south.all = load(u + row_at(p, before(p.y, p.ny), z), p.x, p.nx);
  if (both_sides && east_edge) n.east.at[VW - 1] = row[wrap(p.x + VW, p.nx)];
  if (both_sides && north_edge) {
    n.north.all = load(u + row_at(p, p.y + 1 == p.ny ? 0 : p.y + 1, z), p.x, p.nx);
  }
#if TILE
  barrier(CLK_LOCAL_MEM_FENCE);
  EACH_CELL(i) p.spot[i] = centre.at[i];
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!west_edge) n.west.at[0] = p.spot[-1];
  if (!south_edge) EACH_CELL(i) n.south.at[i] = (p.spot - p.pitch)[i];
  if (both_sides && !east_edge) n.east.at[VW - 1] = p.spot[VW];
  if (both_sides && !north_edge) EACH_CELL(i) n.north.at[i] = (p.spot + p.pitch)[i];
#endif
  EACH_CELL(i) {
    if (i > 0) n.west.at[i] = centre.at[i - 1];
    if (i + 1 < VW) n.east.at[i] = centre.at[i + 1];
  }
  *found = n;
}

#ifndef LEAPFROG

// First-order upwind, for flow towards higher indices.
__kernel void upstream3d(__global const float* restrict u, __global float* restrict next, uint nx,
                         uint ny, uint nz, float cx, float cy, float cz, __local float* tile) {
  const place p = locate(nx, ny, nz, tile);
  if (!TILE && !(p.inside && p.z < nz)) return;
  const uint last = nz - 1;
  vector below = load(u + row_at(p, p.y, before(min(p.z, last), nz)), p.x, nx);
  for (uint w = 0; w < WZ; ++w) {
    const uint z = min(p.z + w, last);
    const vector here = load(u + row_at(p, p.y, z), p.x, nx);
    neighbours n;
    around(u, p, z, here, false, &n);
    const vector moved =
        here - cx * (here - n.west.all) - cy * (here - n.south.all) - cz * (here - below);
    if (p.inside && p.z + w < nz) store(next + row_at(p, p.y, z), p.x, nx, moved);
    below = here;
  }
}

#else

// Centred leapfrog with a Robert-Asselin time filter. The filtered field has an array of its own,
// because neighbours are still reading `u`.
__kernel void leapfrog3d(__global const float* restrict previous, __global const float* restrict u,
                         __global float* restrict next, __global float* restrict filtered, uint nx,
                         uint ny, uint nz, float cx, float cy, float cz, float damping,
                         __local float* tile) {
  const place p = locate(nx, ny, nz, tile);
  if (!TILE && !(p.inside && p.z < nz)) return;
  const uint last = nz - 1;
  vector below = load(u + row_at(p, p.y, before(min(p.z, last), nz)), p.x, nx);
  vector here = load(u + row_at(p, p.y, min(p.z, last)), p.x, nx);
  for (uint w = 0; w < WZ; ++w) {
    const uint z = min(p.z + w, last);
    const uint row = row_at(p, p.y, z);
    const vector above = load(u + row_at(p, p.y, z == last ? 0 : z + 1), p.x, nx);
    const vector old = load(previous + row, p.x, nx);
    neighbours n;
    around(u, p, z, here, true, &n);
    const vector moved = old - cx * (n.east.all - n.west.all) - cy * (n.north.all - n.south.all) -
                         cz * (above - below);
    if (p.inside && p.z + w < nz) {
      store(next + row, p.x, nx, moved);
      store(filtered + row, p.x, nx, here + damping * (moved - 2 * here + old));
    }
    below = here;
    here = above;
  }
}

#endif
