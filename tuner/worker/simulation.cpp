#include "tuner/worker/simulation.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <future>
#include <numeric>
#include <thread>

#include "tuner/base/descriptor.h"
#include "tuner/base/running_clock.h"
#include "tuner/executor/protocol/simulator_log.h"
#include "tuner/model/groups.h"
#include "tuner/worker/launching.h"
#include "tuner/worker/patterns.h"

namespace ndtune::worker {
namespace {

/// Only the first finding of each kind is used, so the rest of a long log is not read.
constexpr std::size_t kLongestLog = std::size_t{4} << 20;
/// Up to this many items all run, unless each is slowed by the checks of local memory.
constexpr std::int64_t kFewItems = 8192;
/// Random contents repeat after this many scalars, since making them takes longer than copying.
constexpr std::int64_t kPeriod = 1 << 16;

/// How often the log is read, so that a simulation can be given up at its first fault.
constexpr Seconds kLogInterval{0.1};

void set_variable(const char* name, const std::string& value) {
  setenv(name, value.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no simulation is under way
}

/// Oclgrind reads its device's limits once, and the rest for each context or launch.
void configure_oclgrind(const Manifest& manifest, const protocol::Simulate& request,
                        const Plan& plan, const Descriptor& log) {
  const auto flag = [](bool on) { return on ? "1" : "0"; };
  const bool grouped = manifest.groups.any();
  const bool many = std::ranges::any_of(
      plan.launches, [](const Launch& launch) { return volume(launch.global) > kFewItems; });
  for (const char* name : {"OCLGRIND_GLOBAL_MEM_SIZE", "OCLGRIND_CONSTANT_MEM_SIZE",
                           "OCLGRIND_LOCAL_MEM_SIZE", "OCLGRIND_MAX_ERRORS"})
    set_variable(name, std::to_string(INT32_MAX));
  set_variable("OCLGRIND_MAX_WGSIZE", std::to_string(kLargestGroup));
  set_variable("OCLGRIND_NUM_THREADS", "1");
  set_variable("OCLGRIND_LOG", fmt::format("/proc/self/fd/{}", log.get()));
  // Oclgrind lacks OpenCL C 3.0, whose core is 1.2.
  const bool too_new = manifest.options.find("-cl-std=CL3") != std::string::npos;
  set_variable("OCLGRIND_BUILD_OPTIONS",
               fmt::format("-w{}{}", request.optimised ? "" : " -cl-opt-disable",
                           too_new ? " -cl-std=CL1.2" : ""));
  set_variable("OCLGRIND_UNINITIALIZED", flag(request.scrutiny >= Scrutiny::unwritten));
  set_variable("OCLGRIND_DATA_RACES", flag(request.scrutiny == Scrutiny::races));
  set_variable("OCLGRIND_QUICK", flag(grouped || many));
}

/// These buffers have no guards, since the simulator sees any access beyond their ends.
std::map<std::size_t, cl::Buffer> make_buffers(const Context& context, const KernelPackage& package,
                                               const Plan& plan, const DataSet& data) {
  std::map<std::size_t, cl::Buffer> buffers;
  for (std::uint32_t i = 0; i < plan.counts.size(); ++i) {
    const auto* buffer = std::get_if<BufferArg>(&package.kernel.manifest.args[i]);
    if (buffer == nullptr) continue;
    const BufferArg& arg = *buffer;
    const std::int64_t scalars = plan.counts[i] * arg.type.lanes();
    const auto bytes = static_cast<std::size_t>(plan.counts[i] * arg.type.bytes());
    std::string contents =
        arg.fill.kind == Fill::Kind::file
            ? std::string(file_scalars(arg, package.data, scalars))
            : host_scalars(
                  data_pattern(arg, i, plan.bindings, data), arg.type,
                  arg.fill.kind == Fill::Kind::iota ? scalars : std::min(scalars, kPeriod));
    contents.reserve(bytes);
    while (contents.size() < bytes) contents.append(contents, 0, bytes - contents.size());
    buffers.try_emplace(i, context.context, CL_MEM_COPY_HOST_PTR, bytes, contents.data());
  }
  return buffers;
}

/// Oclgrind would choose groups of one item, so that its first and last would show little.
void choose_groups(Plan& plan) {
  for (Launch& launch : plan.launches) {
    if (launch.local) continue;
    Extent& local = launch.local.emplace(common_group(launch.dimensions));
    for (std::size_t d = 0; d < 3; ++d) local[d] = std::gcd(local[d], launch.global[d]);
  }
}

/// Returns the processor time of the launch itself.
Seconds run(const KernelPackage& package, const protocol::Simulate& request, const Plan& plan) {
  const Context context = open_device(0);
  const auto buffers = make_buffers(context, package, plan, request.data);
  const ProgramCache cache(context, {});
  const auto program =
      Programs(cache, package).get(request.config, request.size, Programs::Form::plain);
  enqueue_plan(context, package.kernel.manifest, *program, plan,
               [&](std::size_t index) -> const cl::Buffer& { return buffers.at(index); });
  const std::clock_t start = std::clock();
  context.queue.finish();
  return Seconds(static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}

std::string read_log(const Descriptor& log) {
  std::string text(std::min(static_cast<std::size_t>(lseek(log.get(), 0, SEEK_END)), kLongestLog),
                   '\0');
  text.resize(static_cast<std::size_t>(
      std::max<ssize_t>(pread(log.get(), text.data(), text.size(), 0), 0)));
  return text;
}

}  // namespace

protocol::SimulationReport simulate(const KernelPackage& package,
                                    const protocol::Simulate& request) {
  const Manifest& manifest = package.kernel.manifest;
  const auto legal = plan_launch(manifest, request.device.limits, request.size, request.config);
  if (!legal) throw std::invalid_argument("the launch to simulate is not legal");
  Plan plan = *legal;
  choose_groups(plan);
  const Descriptor log(memfd_create("simulator-log", MFD_CLOEXEC));
  configure_oclgrind(manifest, request, plan, log);

  // Oclgrind's checks keep state per thread, so one thread does all. It cannot be stopped. If it
  // outlives this call, the worker is killed before its next request, and the package stays.
  std::packaged_task<Seconds()> task(
      [&package, request, plan] { return run(package, request, plan); });
  std::future<Seconds> finished = task.get_future();
  std::thread simulating(std::move(task));
  const auto deadline = RunningClock::now() + request.limit;
  bool done = false;
  SimulatorLog seen;
  do {
    done = finished.wait_for(kLogInterval) == std::future_status::ready;
    seen = SimulatorLog::parse(read_log(log), manifest, plan);
  } while (!done && RunningClock::now() < deadline &&
           (seen.findings.empty() || !seen.findings.front().is_fault()));
  done ? simulating.join() : simulating.detach();

  const Verdict verdict{.tainted = !done, .time_us = done ? 1e6 * finished.get().count() : 0};
  return {verdict, done && !seen.gave_up, std::move(seen.findings)};
}

}  // namespace ndtune::worker
