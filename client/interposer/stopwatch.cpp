#include "client/interposer/stopwatch.h"

#include <unistd.h>

#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>

namespace ndtune::interposer {
namespace {

struct Sample {
  Held<cl_event> start;
  Held<cl_event> end;
  std::uint64_t* ns;
};

/// Writes the sample's time if its launch is over, and says whether it is.
bool settle(const Sample& sample) {
  const cl_icd_dispatch& calls = driver(sample.end.get());
  const auto time_of = [&](const Held<cl_event>& event) {
    return info<cl_ulong>(calls.clGetEventProfilingInfo, event.get(),
                          cl_profiling_info{CL_PROFILING_COMMAND_END});
  };
  try {
    if (info<cl_int>(calls.clGetEventInfo, sample.end.get(),
                     cl_event_info{CL_EVENT_COMMAND_EXECUTION_STATUS}) > CL_COMPLETE) {
      return false;
    }
    const cl_ulong begun = time_of(sample.start);
    Tally::add(*sample.ns, std::max(time_of(sample.end), begun + 1) - begun);
  } catch (const std::exception&) {
    // The launch failed, which is the app's business.
  }
  return true;
}

/// Polls the samples on a thread that lives while there are any. With event callbacks instead,
/// NVIDIA's driver takes 1.4 us more for each later launch of the process.
class Collector {
 public:
  /// Never destroyed, since its thread may outlive `main`.
  static Collector& get() {
    static Collector& collector = *new Collector;
    return collector;
  }

  void add(Sample sample) {
    const std::scoped_lock lock(mutex_);
    if (closed_) return;
    if (!polling_) std::thread([this] { poll(); }).detach();
    polling_ = true;
    samples_.push_back(std::move(sample));
  }

 private:
  static constexpr std::chrono::milliseconds kInterval{1};
  static constexpr int kPollsAtExit = 50;

  Collector() {
    (void)std::atexit([] { get().close(); });
  }

  void poll() {
    std::unique_lock lock(mutex_);
    while (!closed_ && !samples_.empty()) settle_soon(lock);
    polling_ = false;
  }

  /// No call may reach the driver once it has begun to shut down.
  void close() {
    if (getpid() != process_) return;
    std::unique_lock lock(mutex_);
    for (int i = 0; i < kPollsAtExit && !samples_.empty(); ++i) settle_soon(lock);
    closed_ = true;
  }

  void settle_soon(std::unique_lock<std::mutex>& lock) {
    lock.unlock();
    std::this_thread::sleep_for(kInterval);
    lock.lock();
    if (!closed_) samples_.remove_if(settle);
  }

  pid_t process_ = getpid();
  std::mutex mutex_;
  std::list<Sample> samples_;
  bool polling_ = false;
  bool closed_ = false;
};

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

void Stopwatch::stop(cl_event launched, std::uint64_t& ns) noexcept {
  const cl_icd_dispatch& calls = driver(launched);
  try {
    Collector::get().add({std::move(start_), marker(side_.get(), 1, &launched), &ns});
  } catch (const std::exception&) {
    // The share of time is an estimate anyway.
  }
  calls.clFlush(watched_);
  calls.clFlush(side_.get());
}

}  // namespace ndtune::interposer
