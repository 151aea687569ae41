#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

#include "tuner/base/descriptor.h"

namespace ndtune {

/// A file that is installed with ndtune for its own use, such as the interposer. Throws
/// std::runtime_error if it is missing.
std::filesystem::path private_file(const std::string& name);

/// A child process, and our ends of its pipes, which do not block. Whoever holds it must reap it.
struct Child {
  pid_t pid = 0;
  Descriptor requests, replies, errors;
};

/// Starts a program in a process group of its own. It inherits only its pipes: `kRequestFd`,
/// `kReplyFd` and standard error. Throws std::system_error.
Child spawn_child(const std::filesystem::path& executable, std::vector<std::string> arguments,
                  std::vector<std::string> environment);

}  // namespace ndtune
