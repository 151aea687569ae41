#pragma once

#include <filesystem>
#include <optional>

#include "tuner/base/spawn.h"
#include "tuner/compiler/protocol/conversation.h"

namespace ndtune::compiler {

/// `ndtune-compiler`, where it is built or installed. Throws std::runtime_error if it is missing.
const std::filesystem::path& program_file();

/// One compiler process, which ends with this object. Not thread-safe.
class Process {
 public:
  /// Throws std::system_error.
  Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// Nothing if the process died; then call `obituary`. After an exception, it is of no more use.
  [[nodiscard]] std::optional<Response> ask(const Request& request, const FileReader& read) const;

  struct Obituary {
    int signal = 0;  ///< 0 if it exited
    std::string last_words;
  };
  Obituary obituary();

 private:
  Child child_;
};

}  // namespace ndtune::compiler
