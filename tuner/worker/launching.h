#pragma once

// Sending a planned launch to a device, and waiting for it.

#include <functional>
#include <vector>

#include "tuner/model/launch.h"
#include "tuner/worker/programs.h"

namespace ndtune::worker {

/// One per stage.
using Events = std::vector<cl::Event>;

/// Gives the buffer for the manifest's argument with that index.
using BufferOf = std::function<const cl::Buffer&(std::size_t)>;

/// Sets the arguments and enqueues each stage. Throws TrialFailure.
Events enqueue_plan(const Context& context, const Manifest& manifest, Program& program,
                    const Plan& plan, const BufferOf& buffer_of);

/// Waits for a launch, and returns how long it ran by the host's clock. Neither a suspension nor a
/// driver's compiling at a first launch counts towards `limit`. Throws TrialFailure.
Seconds await_launch(const Context& context, const Events& events, Seconds limit);

/// Reads finished launches' times, in the order in which they ran.
class LaunchTimer {
 public:
  /// The stages' total, or `kNoTimeUs` if the device's timer gives none. Throws TrialFailure if
  /// the launch failed.
  double microseconds(const Events& events);

 private:
  cl_ulong last_end_ = 0;
};

/// Whether the system may reset the device, and the desktop with it, over a long launch.
bool may_have_watchdog(const Context& context);

}  // namespace ndtune::worker
