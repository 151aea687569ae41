#pragma once

#include <optional>

#include "client/interposer/launch_call.h"
#include "client/interposer/objects.h"
#include "client/interposer/recorder.h"
#include "client/interposer/run.h"

namespace ndtune::interposer {

/// A verified launch that stands in for the app's own.
struct Change {
  std::shared_ptr<const ResultTable> table;
  std::array<std::size_t, 3> global{};
  std::array<std::size_t, 3> local{};
  VariantSources::Code code;  ///< a variant's; null if the app's own program is launched
  std::string options;
  std::vector<std::size_t> buffers;  ///< their positions
  std::vector<std::size_t> firsts;   ///< their `first_uses` when it was verified
};

/// One kernel function of one source, launched with one geometry: what is counted, recorded and
/// tuned. It lasts as long as the process. Thread-safe.
class Site {
 public:
  /// The site of a launch, which its first launch sets up. Null if the run has too many
  /// sites. The kernel must be locked.
  static Site* of(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel);

  /// Null if the launch stays as it is.
  [[nodiscard]] const Change* change() const { return change_ && !refused_ ? &*change_ : nullptr; }
  /// Ends the change, which the driver would not launch.
  void refuse(const std::string& why);
  [[nodiscard]] Tally& tally() const { return *tally_; }
  /// Null unless launch `number` is to be recorded. The kernel must be locked.
  std::shared_ptr<Snapshot> snapshot_for(std::uint64_t number, const KernelState& kernel);
  /// Tells the run why a launch was not recorded.
  void note_unrecorded(const char* why);

 private:
  void set_up(const LaunchCall& call, const Geometry& geometry, const KernelState& kernel,
              const Device& device);
  /// Writes the site's description with these further fields.
  void describe(const Json& fields) const noexcept;

  std::once_flag ready_;
  Json description_;
  Tally* tally_ = nullptr;
  std::optional<Change> change_;
  std::optional<Recorder> recorder_;
  std::atomic<bool> refused_{false};
  std::atomic<bool> unrecorded_{false};
};

}  // namespace ndtune::interposer
