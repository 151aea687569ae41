#pragma once

#include "client/interposer/launch_call.h"
#include "client/recording/counters.h"

namespace ndtune::interposer {

/// Times one launch without waiting for it, by markers on a queue of its own. Profiling the app's
/// queue instead would cost each launch that has an event 6 us on NVIDIA.
class Stopwatch {
 public:
  /// Call just before the launch. Throws LeftAlone.
  Stopwatch(const LaunchCall& call, cl_device_id device);

  /// `ns` gets the time when `launched` completes. Failures only lose the sample.
  void stop(cl_event launched, Tally::Counter& ns) noexcept;

 private:
  cl_command_queue watched_;
  Held<cl_command_queue> side_;
  Held<cl_event> start_;
};

}  // namespace ndtune::interposer
