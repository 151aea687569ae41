#pragma once

#include <functional>

#include "client/interposer/driver.h"

namespace ndtune::interposer {

/// Calls `work` on a thread of the interposer's own once the event's command has ended, with
/// whether it succeeded. Its exceptions are dropped. If the process ends first, `work` is neither
/// called nor destroyed. Thread-safe.
void when_finished(Held<cl_event> event, std::function<void(bool)> work);

/// Does the work that is due or nearly so. No call reaches a driver after that. It also runs at
/// exit.
void stop_collecting();

}  // namespace ndtune::interposer
