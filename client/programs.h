#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <stop_token>

#include "client/handles.h"
#include "tuner/lookup/answer.h"

namespace ndtune::client {

/// What to build. `name` is the kernel's.
struct Recipe {
  std::string name;
  std::string source;
  std::string options;
  std::string code = {};  ///< a variant's, which is built in place of the source

  bool operator==(const Recipe&) const = default;
};

/// The 64 programs used last, each built once however many threads ask. Thread-safe.
class Programs {
 public:
  /// Throws DriverError, with the log if the build fails.
  OwnedProgram get(cl_context context, cl_device_id device, const Recipe& recipe);

  /// Builds what `next` would serve and `previous` would not, wherever the kernel is in use, so
  /// that no launch waits for it. Failures are left for that launch to meet.
  void prepare(cl_device_id device, const ResultTable* previous, const ResultTable& next,
               const std::stop_token& stop);

 private:
  struct Entry {
    OwnedContext context;
    cl_device_id device = nullptr;
    Recipe recipe;
    std::mutex building;
    OwnedProgram program;
    std::optional<DriverError> failure;
  };

  std::mutex mutex_;
  std::list<std::shared_ptr<Entry>> entries_;  ///< the latest used first
};

}  // namespace ndtune::client
