#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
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
    mirrored,  ///< groups and items are numbered backwards, which reverses who runs first
  };

  Programs(const ProgramCache& cache, const KernelPackage& package)
      : cache_(cache), kernel_(package.kernel), variants_(package.variants) {}

  /// Throws TrialFailure if it does not build or takes another number of arguments.
  std::shared_ptr<Program> get(const Config& config, const Size& size, Form form);

 private:
  [[nodiscard]] Program build(const std::string& text, const std::string& options, Form form) const;

  const ProgramCache& cache_;
  const Kernel& kernel_;
  const VariantSources& variants_;
  /// By source, options, and whether it is mirrored.
  std::map<std::tuple<SourceId, std::string, bool>, std::shared_ptr<Program>> built_;
};

}  // namespace ndtune::worker
