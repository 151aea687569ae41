// What the client library costs an app. It needs a daemon that has tuned examples/saxpy;
// bench/client.py starts one.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <ndtune.hpp>
#include <random>
#include <vector>

#include "examples/first_device.h"

namespace {

using Clock = std::chrono::steady_clock;
constexpr std::int64_t kTunedSize = 1000003;

thread_local std::size_t allocations = 0;

ndtune_query query_for(std::int64_t n) {
  static cl_device_id device = first_device();
  return {.device = device, .kernel = "saxpy", .size = {n}};
}

ndtune_launch look_up(benchmark::State& state, const ndtune::Client& client,
                      const ndtune_query& query) {
  ndtune_launch launch{};
  if (client.lookup(query, launch) != NDTUNE_OK || launch.origin != NDTUNE_FROM_DAEMON ||
      launch.match == NDTUNE_MATCH_DEFAULT) {
    state.SkipWithError("the daemon has not tuned saxpy");
  }
  return launch;
}

const ndtune::Client& shared_client() {
  static const ndtune::Client client;
  return client;
}

/// The argument is the number of sizes that take turns.
void repeated_lookup(benchmark::State& state) {
  const ndtune::Client& client = shared_client();
  std::vector<ndtune_query> queries;
  queries.reserve(static_cast<std::size_t>(state.range(0)));
  for (std::int64_t i = 0; i < state.range(0); ++i)
    queries.push_back(query_for(kTunedSize + 977 * i));
  ndtune_launch launch = look_up(state, client, queries[0]);
  for (const ndtune_query& query : queries) look_up(state, client, query);
  const std::size_t before = allocations;
  while (state.KeepRunningBatch(std::ssize(queries))) {
    for (const ndtune_query& query : queries)
      benchmark::DoNotOptimize(client.lookup(query, launch));
  }
  state.counters["allocations"] = static_cast<double>(allocations - before);
}
BENCHMARK(repeated_lookup)->Arg(1)->Threads(1)->ThreadPerCpu();
BENCHMARK(repeated_lookup)->Arg(64);

void new_size_lookup(benchmark::State& state) {
  ndtune_query query = query_for(1);
  ndtune_launch launch = look_up(state, shared_client(), query);
  while (state.KeepRunning()) {
    ++query.size[0];
    benchmark::DoNotOptimize(shared_client().lookup(query, launch));
  }
}
BENCHMARK(new_size_lookup);

void first_lookup(benchmark::State& state) {
  const ndtune_query query = query_for(kTunedSize);
  std::chrono::duration<double, std::milli> opening{0};
  while (state.KeepRunning()) {
    const auto before = Clock::now();
    const ndtune::Client client;
    const auto start = Clock::now();
    opening += start - before;
    look_up(state, client, query);
    state.SetIterationTime(std::chrono::duration<double>(Clock::now() - start).count());
  }
  state.counters["open_ms"] = opening.count() / static_cast<double>(state.iterations());
}
BENCHMARK(first_lookup)->UseManualTime()->Iterations(300);

constexpr const char* kBareSource =
    "__kernel void saxpy(float a, __global const float* x, __global float* y, uint n) {"
    "  if (get_global_id(0) < n) y[get_global_id(0)] += a * x[get_global_id(0)]; }";

/// Bursts of each kind of call come in random order, and their median times are compared.
void enqueue(benchmark::State& state) {
  constexpr int kBurst = 50;
  const cl_uint n = 64;
  const float a = 2;
  const ndtune_query query = query_for(n);
  const ndtune::Client client;
  const ndtune_stage stage = look_up(state, client, query).stages[0];
  cl_context context = clCreateContext(nullptr, 1, &query.device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, query.device, 0, nullptr);
  cl_mem x = clCreateBuffer(context, 0, n * sizeof a, nullptr, nullptr);
  cl_mem y = clCreateBuffer(context, 0, n * sizeof a, nullptr, nullptr);
  const char* source = kBareSource;
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  clBuildProgram(program, 0, nullptr, "", nullptr, nullptr);
  cl_kernel kernel = clCreateKernel(program, "saxpy", nullptr);

  const auto bare = [&] {
    return clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, stage.global, ndtune_local(&stage), 0,
                                  nullptr, nullptr);
  };
  const auto with_arguments = [&] {
    clSetKernelArg(kernel, 0, sizeof a, &a);
    clSetKernelArg(kernel, 1, sizeof(cl_mem), static_cast<const void*>(&x));
    clSetKernelArg(kernel, 2, sizeof(cl_mem), static_cast<const void*>(&y));
    clSetKernelArg(kernel, 3, sizeof n, &n);
    return bare();
  };
  std::array<std::vector<double>, 3> times;
  std::minstd_rand random;
  with_arguments();
  const auto burst = [&](std::vector<double>& into, const auto& call) {
    const auto start = Clock::now();
    for (int i = 0; i < kBurst; ++i) {
      if (call() != 0) state.SkipWithError("a launch failed");
    }
    into.push_back(std::chrono::duration<double, std::nano>(Clock::now() - start).count() / kBurst);
    clFinish(queue);
  };
  while (state.KeepRunning()) {
    const auto which = random() % 3;
    if (which == 0) burst(times[0], with_arguments);
    if (which == 1) burst(times[1], bare);
    if (which == 2) burst(times[2], [&] { return client.enqueue(queue, query, a, x, y, n); });
  }
  for (std::size_t i = 0; const char* name : {"with_arguments_ns", "bare_ns", "library_ns"}) {
    std::ranges::sort(times[i]);
    state.counters[name] = times[i].empty() ? 0 : times[i][times[i].size() / 2];
    ++i;
  }
}
BENCHMARK(enqueue)->Iterations(9000);

}  // namespace

// Counts the library's allocations too, since it binds to these.
__attribute__((visibility("default"), noinline)) void* operator new(std::size_t size) {
  ++allocations;
  return std::malloc(size);
}
__attribute__((visibility("default"), noinline)) void operator delete(void* memory) noexcept {
  std::free(memory);
}
__attribute__((visibility("default"), noinline)) void operator delete(
    void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

BENCHMARK_MAIN();
