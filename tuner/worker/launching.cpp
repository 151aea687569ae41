#include "tuner/worker/launching.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "tuner/base/running_clock.h"
#include "tuner/model/groups.h"
#include "tuner/model/scalar.h"
#include "tuner/opencl/identify.h"

namespace ndtune::worker {
namespace {

/// Waking from a sleep takes a while, so a launch is polled closely for this long.
constexpr Seconds kClosePolling{1e-3};
/// The sleep between those polls where the driver needs the host's cores. A GPU gets none.
constexpr Seconds kShortestCpuNap{5e-5};
/// After that, each sleep is this share of the time waited, which bounds the time lost to it...
constexpr double kNapShare = 1.0 / 32;
/// ...up to this length.
constexpr Seconds kLongestNap{2e-3};
/// A longer gap between polls was a pause, in which another worker was timed.
constexpr Seconds kLongestPollGap{0.05};

cl::NDRange nd_range(const Extent& extent, std::size_t dimensions) {
  const auto at = [&](std::size_t d) { return static_cast<std::size_t>(extent[d]); };
  if (dimensions == 1) return {at(0)};
  return dimensions == 2 ? cl::NDRange(at(0), at(1)) : cl::NDRange(at(0), at(1), at(2));
}

void set_arguments(cl::Kernel& kernel, const Manifest& manifest, const Stage& stage,
                   const Plan& plan, const BufferOf& buffer_of) {
  for (cl_uint position = 0; position < stage.args.size(); ++position) {
    const std::size_t index = stage.args[position];
    try {
      match(
          manifest.args[index],
          [&](const BufferArg&) { kernel.setArg(position, buffer_of(index)); },
          [&](const LocalArg& arg) {
            const std::int64_t bytes = plan.counts[index] * arg.type.bytes();
            kernel.setArg(position, cl::Local(static_cast<std::size_t>(bytes)));
          },
          [&](const ScalarArg& arg) {
            const std::vector<std::uint8_t> bytes = encode_scalar(arg, plan.bindings);
            kernel.setArg(position, bytes.size(), bytes.data());
          });
    } catch (const cl::Error& error) {
      const NamedArg& arg = named(manifest.args[index]);
      throw TrialFailure(Outcome::refused,
                         fmt::format("args[{}] ({}) does not fit {} as {}: {}", index, arg.name,
                                     stage.entry, arg.type.name(), describe(error)));
    }
  }
}

/// Some drivers abort instead of refusing a launch beyond these limits.
void check_kernel_limits(const Context& context, const cl::Kernel& kernel, const Launch& launch) {
  const auto bytes =
      static_cast<std::int64_t>(kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(context.handle));
  if (bytes > context.device.limits.local_bytes) {
    throw TrialFailure(Outcome::refused,
                       fmt::format("it needs {} bytes of local memory and the device has {}", bytes,
                                   context.device.limits.local_bytes),
                       Cause::limit);
  }
  // NVIDIA states 256 for kernels that run well with 1024, so there the launch decides.
  if (!launch.local || context.device.platform == "NVIDIA CUDA") return;
  const auto most =
      static_cast<std::int64_t>(kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(context.handle));
  if (volume(*launch.local) > most) {
    throw TrialFailure(Outcome::refused,
                       fmt::format("this kernel allows groups of at most {} items", most),
                       Cause::limit);
  }
}

cl_int status_of(const cl::Event& event) {
  return event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>();
}

}  // namespace

Events enqueue_plan(const Context& context, const Manifest& manifest, Program& program,
                    const Plan& plan, const BufferOf& buffer_of) {
  Events events(manifest.stages.size());
  for (std::size_t i = 0; i < events.size(); ++i) {
    cl::Kernel& kernel = program.stages[i];
    const Launch& launch = plan.launches[i];
    set_arguments(kernel, manifest, manifest.stages[i], plan, buffer_of);
    check_kernel_limits(context, kernel, launch);
    try {
      context.queue.enqueueNDRangeKernel(
          kernel, cl::NullRange, nd_range(launch.global, launch.dimensions),
          launch.local ? nd_range(*launch.local, launch.dimensions) : cl::NullRange, nullptr,
          &events[i]);
    } catch (const cl::Error& error) {
      // A lack of memory is temporary, and says nothing about the launch.
      if (error.err() == CL_OUT_OF_HOST_MEMORY || error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        throw;
      throw TrialFailure(Outcome::refused,
                         "the driver refuses the launch: " + status_name(error.err()),
                         Cause::limit);
    }
  }
  return events;
}

Seconds await_launch(const Context& context, const Events& events, Seconds limit) {
  // PoCL compiles for each local size, and calls a command running only after that.
  const bool compiles = context.device.platform == "Portable Computing Language";
  const Seconds shortest_nap = compiles || context.device.is_cpu() ? kShortestCpuNap : Seconds(0);
  context.queue.flush();
  Seconds running{0};
  Seconds compiling{0};
  for (auto before = RunningClock::now(); status_of(events.back()) > CL_COMPLETE;) {
    const bool runs = !compiles || std::ranges::count(events, CL_RUNNING, status_of) > 0;
    const Seconds waited = running + compiling;
    std::this_thread::sleep_for(waited < kClosePolling ? shortest_nap
                                                       : std::min(waited * kNapShare, kLongestNap));
    const auto now = RunningClock::now();
    (runs ? running : compiling) +=
        std::min<Seconds>(now - std::exchange(before, now), kLongestPollGap);
    if (running > limit) {
      throw TrialFailure(Outcome::timeout,
                         fmt::format("it did not finish within {:.3g} s", limit.count()),
                         Cause::unknown, /*tainted=*/true);
    }
    if (compiling > std::max(limit, kLeastBuildLimit)) {
      throw TrialFailure(
          Outcome::build_failed,
          fmt::format(
              "it is a slow build: the driver compiled for over {:.0f} s at its first launch",
              compiling.count()),
          Cause::uncheckable, /*tainted=*/true);
    }
  }
  context.queue.finish();
  return running;
}

double LaunchTimer::microseconds(const Events& events) {
  double total = 0;
  for (const cl::Event& event : events) {
    // A failed command also counts as finished.
    if (const cl_int status = status_of(event); status < 0) {
      throw TrialFailure(Outcome::crashed, "the launch failed: " + status_name(status),
                         Cause::unknown, /*tainted=*/true);
    }
    cl_ulong start = 0;
    cl_ulong end = 0;
    clGetEventProfilingInfo(event(), CL_PROFILING_COMMAND_START, sizeof start, &start, nullptr);
    clGetEventProfilingInfo(event(), CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr);
    // Some drivers give every command the same stamps.
    if (std::exchange(last_end_, end) != end && end > start)
      total += 1e-3 * static_cast<double>(end - start);
  }
  return std::max(total, kNoTimeUs);
}

bool may_have_watchdog(const Context& context) {
  constexpr cl_device_info kHasTimeout = 0x4005;  // cl_nv_device_attribute_query
  cl_bool has_timeout = CL_TRUE;
  if (context.device.platform == "NVIDIA CUDA")
    clGetDeviceInfo(context.handle(), kHasTimeout, sizeof has_timeout, &has_timeout, nullptr);
  return context.device.type == "gpu" && has_timeout != CL_FALSE;
}

}  // namespace ndtune::worker
