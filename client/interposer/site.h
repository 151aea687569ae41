#pragma once

#include <optional>

#include "client/interposer/launch_call.h"
#include "client/interposer/objects.h"
#include "client/recording/run_folder.h"

namespace ndtune::interposer {

/// A verified launch that stands in for the app's own.
struct Change {
  std::shared_ptr<const ResultTable> table;
  std::array<std::size_t, 3> global{};
  std::array<std::size_t, 3> local{};
  bool rewritten = false;
  std::string options;
  std::vector<std::size_t> buffers;  ///< their positions
  std::vector<std::size_t> firsts;   ///< their `first_uses` when it was verified
};

/// One kernel function of one source, launched with one geometry: what is counted, recorded and
/// tuned. It lasts as long as the process. Thread-safe.
class Site {
 public:
  /// The site of a launch, which its first launch sets up. Null if the run's folder cannot be
  /// written. The kernel must be locked.
  static Site* of(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel);

  /// Null if the launch stays as it is.
  [[nodiscard]] const Change* change() const { return change_ && !refused_ ? &*change_ : nullptr; }
  /// Ends the change, which the driver would not launch.
  void refuse(const std::string& why);
  [[nodiscard]] Tally& tally() const { return *tally_; }

 private:
  void set_up(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel,
              const Device& device);
  void leave_alone(const std::string& why) const;

  std::once_flag ready_;
  std::filesystem::path folder_;
  Json description_;
  Tally* tally_ = nullptr;
  std::optional<Change> change_;
  std::atomic<bool> refused_{false};
};

/// The run's folder, or null outside `ndtune run`. The first call tells the run that OpenCL is
/// used.
const RunFolder* run_folder();

}  // namespace ndtune::interposer
