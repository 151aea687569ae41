#pragma once

#include <ndtune.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "client/handles.h"
#include "tuner/lookup/answer.h"

namespace ndtune::client {

/// A size that the app uses although it has no current result.
struct Interest {
  Size size;
  std::atomic<bool> used{true};  ///< since the daemon was last told
  int rounds = 0;                ///< in how many refreshes it was; only the poller's thread counts
};

/// What is known of one kernel on one device, at one moment.
struct Knowledge {
  std::shared_ptr<const ResultTable> table = {};  ///< from the daemon or its cache; may be null
  ndtune_origin origin = NDTUNE_FROM_DAEMON;
  const char* trouble = "";  ///< why the daemon did not supply it: a literal
};

/// One kernel on one device.
struct KernelKey {
  OwnedDevice handle;
  Device device;
  std::string name;
};

}  // namespace ndtune::client
