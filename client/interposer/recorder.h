#pragma once

#include "client/interposer/objects.h"
#include "client/interposer/snapshot.h"
#include "client/recording/counters.h"
#include "tuner/compiler/protocol/facts.h"

namespace ndtune::interposer {

/// Describes the launches of one site as manifests. Immutable.
class Recorder {
 public:
  struct Parameter {
    std::string name;
    std::optional<ElementType> type;  ///< empty for a struct
    bool is_buffer = false;
  };

  /// Throws LeftAlone or std::system_error.
  Recorder(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel,
           const std::string& name, const compiler::KernelFacts& facts);

  /// What to record of a launch with the kernel's present arguments. Null if the run has no room
  /// left. Throws LeftAlone.
  [[nodiscard]] std::shared_ptr<Snapshot> plan(const KernelState& kernel, Tally& tally) const;

 private:
  std::vector<Parameter> parameters_;
  Json manifest_;  ///< without arguments
  std::filesystem::path folder_;
};

}  // namespace ndtune::interposer
