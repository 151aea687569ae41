#include "client/interposer/stopwatch.h"

#include <cstdlib>
#include <thread>

namespace ndtune::interposer {
namespace {

struct Sample {
  Held<cl_event> start;
  Held<cl_event> end;  ///< Intel's driver refuses a released event, even in its own callback
  std::uint64_t& ns;
};

std::atomic<int> outstanding{0};

/// Some drivers deliver callbacks some milliseconds after the app has seen its launch end.
void await_samples() {
  for (int i = 0; i < 50 && outstanding > 0; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

Held<cl_event> marker(cl_command_queue queue, cl_uint wait_count, const cl_event* wait_list) {
  cl_event event = nullptr;
  require(driver(queue).clEnqueueMarkerWithWaitList(queue, wait_count, wait_list, &event),
          "a marker");
  return Held<cl_event>(event);
}

void CL_CALLBACK record(cl_event end, cl_int /*status*/, void* data) {
  std::unique_ptr<Sample> sample(static_cast<Sample*>(data));
  const auto time_of = [](cl_event event) {
    return info<cl_ulong>(driver(event).clGetEventProfilingInfo, event,
                          cl_profiling_info{CL_PROFILING_COMMAND_END});
  };
  try {
    const cl_ulong begun = time_of(sample->start.get());
    Tally::add(sample->ns, std::max(time_of(end), begun + 1) - begun);
  } catch (const std::exception&) {
    // The launch failed, which is the app's business.
  }
  sample.reset();  // before the app may exit
  --outstanding;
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

void Stopwatch::stop(cl_event launched, std::uint64_t& ns) noexcept {
  [[maybe_unused]] static const int registered = std::atexit(await_samples);
  const cl_icd_dispatch& calls = driver(launched);
  try {
    const Held<cl_event> end = marker(side_.get(), 1, &launched);
    require(calls.clRetainEvent(end.get()), "keeping a marker");
    auto sample = std::make_unique<Sample>(std::move(start_), Held<cl_event>(end.get()), ns);
    ++outstanding;
    if (calls.clSetEventCallback(end.get(), CL_COMPLETE, record, sample.get()) == CL_SUCCESS) {
      std::ignore = sample.release();
    } else {
      --outstanding;
    }
  } catch (const std::exception&) {
    // The share of time is an estimate anyway.
  }
  calls.clFlush(watched_);
  calls.clFlush(side_.get());
}

}  // namespace ndtune::interposer
