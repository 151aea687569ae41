#pragma once

#include <filesystem>
#include <string>

#include "server/cli/session.h"

namespace ndtune {

/// Tries devices out by tuning a small kernel on them, in a temporary state of its own.
class DeviceCheck {
 public:
  /// Throws std::runtime_error.
  DeviceCheck();

  /// Why tuning does not work on the device with this id, or empty if it does.
  std::string problem_with(const std::string& device);

 private:
  struct Folder {
    Folder();
    Folder(const Folder&) = delete;
    Folder& operator=(const Folder&) = delete;
    ~Folder();

    std::string path;
  };

  Folder folder_;
  Session session_;
};

}  // namespace ndtune
