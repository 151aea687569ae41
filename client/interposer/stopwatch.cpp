#include "client/interposer/stopwatch.h"

#include "client/interposer/collector.h"

namespace ndtune::interposer {
namespace {

struct Sample {
  /// Some drivers wait for a queue's commands when it is released, so it is kept until they end.
  Held<cl_command_queue> queue;
  Held<cl_event> start;
  Held<cl_event> end;
};

cl_ulong time_of(const Held<cl_event>& event) {
  return info<cl_ulong>(driver(event.get()).clGetEventProfilingInfo, event.get(),
                        cl_profiling_info{CL_PROFILING_COMMAND_END});
}

Held<cl_event> marker(cl_command_queue queue, cl_uint wait_count, const cl_event* wait_list) {
  cl_event event = nullptr;
  require(driver(queue).clEnqueueMarkerWithWaitList(queue, wait_count, wait_list, &event),
          "a marker");
  return Held<cl_event>(event);
}

}  // namespace

Stopwatch::Stopwatch(const LaunchCall& call, cl_device_id device) : watched_(call.queue) {
  const cl_icd_dispatch& calls = driver(call.queue);
  auto* context = info<cl_context>(calls.clGetCommandQueueInfo, call.queue,
                                   cl_command_queue_info{CL_QUEUE_CONTEXT});
  cl_int status = CL_SUCCESS;
  side_.reset(calls.clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status));
  require(status, "making a queue");
  const Held<cl_event> ready = marker(call.queue, call.wait_count, call.wait_list);
  cl_event awaited = ready.get();
  start_ = marker(side_.get(), 1, &awaited);
  calls.clFlush(side_.get());
}

void Stopwatch::stop(cl_event launched, Tally::Counter& ns) noexcept {
  const cl_icd_dispatch& calls = driver(launched);
  calls.clFlush(watched_);
  try {
    Held<cl_event> end = marker(side_.get(), 1, &launched);
    calls.clFlush(side_.get());
    const auto sample =
        std::make_shared<Sample>(Sample{std::move(side_), std::move(start_), std::move(end)});
    when_finished(retained(sample->end.get()), [sample, &ns](bool succeeded) {
      if (!succeeded) return;
      const cl_ulong begun = time_of(sample->start);
      ns = std::max(time_of(sample->end), begun + 1) - begun;
    });
  } catch (const std::exception&) {
    // The share of time is an estimate anyway.
  }
}

}  // namespace ndtune::interposer
