#pragma once

#include "tuner/base/text.h"

namespace ndtune {

/// Holds SIGINT, SIGTERM and SIGHUP back for `await_stop_signal`. Call before starting any thread.
void hold_stop_signals();

/// Whether one came within `limit`. A second one then ends the process at once.
bool await_stop_signal(Seconds limit);

}  // namespace ndtune
