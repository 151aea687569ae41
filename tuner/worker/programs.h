#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tuner/model/kernel.h"
#include "tuner/worker/program_cache.h"

namespace ndtune::worker {

/// One built program: a kernel object per stage.
struct Program {
  std::vector<cl::Kernel> stages;
  std::int64_t own_local_bytes = 0;
};

/// The programs of one kernel version, each built once.
class Programs {
 public:
  enum class Form : std::uint8_t {
    plain,
    mirrored,   ///< groups and items are numbered backwards, which reverses who runs first
  };

  Programs(const ProgramCache& cache, const Kernel& kernel) : cache_(cache), kernel_(kernel) {}

  /// Throws TrialFailure if it does not build or takes another number of arguments.
  std::shared_ptr<Program> get(const Config& config, const Size& size, Form form);

 private:
  [[nodiscard]] Program build(const std::string& text, const std::string& options, Form form) const;

  const ProgramCache& cache_;
  const Kernel& kernel_;
  std::map<std::pair<std::string, bool>, std::shared_ptr<Program>> built_;
};

}  // namespace ndtune::worker
