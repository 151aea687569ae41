// Sums floats with the bundled `reduction`, whose source, stages and scratch this never sees.
// With an argument, results come from that exported file and no daemon is needed.

#include <array>
#include <cstdint>
#include <cstdio>
#include <ndtune.hpp>
#include <vector>

#include "first_device.h"

int main(int argc, char** argv) {
  cl_device_id device = first_device();
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  std::vector<float> ones(3'000'017, 1);
  cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, ones.size() * sizeof(float),
                             ones.data(), nullptr);
  cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof(float), nullptr, nullptr);

  ndtune_options options{};
  if (argc > 1) options.results_file = argv[1];
  const ndtune::Client tuner(options);
  ndtune_query query{};
  query.device = device;
  query.kernel = "reduction";
  query.size[0] = static_cast<std::int64_t>(ones.size());

  // The manifest's arguments: in, partials, out, n, count, and two __local buffers.
  const ndtune::Supplied supplied;
  ndtune_launch launch{};
  if (tuner.get() == nullptr ||
      tuner.enqueue(queue, query, in, supplied, out, supplied, supplied, supplied, supplied) !=
          NDTUNE_OK ||
      tuner.lookup(query, launch) != NDTUNE_OK) {
    std::printf("%s\n", ndtune_last_error());
    return 1;
  }
  float sum = 0;
  clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof sum, &sum, 0, nullptr, nullptr);
  const std::array origins{"the daemon", "the cache", "the file", "the fallback"};
  std::printf("sum %.0f, with \"%s\" and local %zu from %s\n", sum, launch.options,
              launch.stages[0].local[0], origins[launch.origin]);
  return sum == static_cast<float>(ones.size()) ? 0 : 1;
}
