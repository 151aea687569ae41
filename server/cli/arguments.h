#pragma once

// The groups of arguments that several commands share.

#include <optional>
#include <string>

namespace ndtune {

/// Where a command finds its kernels and results.
struct StateOrDaemon {
  std::string state;
  std::optional<std::string> url = {};  ///< of a daemon to use in place of the state folder
};

/// Names one result. The device and the size are as the user wrote them, and may be empty.
struct ResultSelector {
  std::string kernel;
  std::string device;
  std::string size;
};

}  // namespace ndtune
