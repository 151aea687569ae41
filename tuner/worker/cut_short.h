#pragma once

#include <functional>
#include <map>

#include "tuner/worker/guarded_buffer.h"

namespace ndtune::worker {

/// For a recording that holds only the start of some buffer: compares the reference with what the
/// app's launch left, in those recorded elements that the rest of the data does not affect. `run`
/// launches the reference on restored buffers. Throws TrialFailure if one differs, or if the
/// launch changes no such element.
void compare_recorded_start(std::map<std::size_t, GuardedBuffer>& buffers, const DataFiles& files,
                            const std::function<void()>& run);

}  // namespace ndtune::worker
