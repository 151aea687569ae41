#pragma once

#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tuner/executor/executor.h"
#include "tuner/model/device.h"
#include "tuner/model/shard.h"
#include "tuner/model/suspects.h"

namespace ndtune {

/// The generated code whose variants a run may try.
struct VariantOffer {
  SourceId source = kOwnSource;  ///< in the executor's package; `kOwnSource` if there is none
  std::string refusal = {};      ///< why there is none
  /// Whether the code means what the own source means, with these values of the params. The run
  /// asks on its own thread, before it tries variants that have them.
  std::function<bool(const std::vector<std::int64_t>& params)> holds_for =
      [](const std::vector<std::int64_t>& /*params*/) { return true; };
};

/// One tuning run: one kernel version, one device, one size.
struct RunRequest {
  Size size;
  Seconds budget{30};
  bool exhaustive = false;
  bool firm_budget = false;  ///< refuse a size whose launches are too slow for the budget
  std::optional<Result> incumbent = {};
  Suspects suspects = {};                       ///< from the results at other sizes
  std::vector<Trial> earlier = {};              ///< of this same run, before it was interrupted
  std::vector<std::vector<Trial>> priors = {};  ///< of other searches for this kernel
  VariantOffer variants = {};
  std::uint32_t seed = 1;

  /// Measure the incumbent and its rivals first, and search only if something has changed.
  bool recheck = false;
  /// Throw Disturbed instead of publishing what was measured beside other work.
  bool needs_quiet = false;
  /// Take an incumbent that is steadily slower than it was as a lasting change, not as other work.
  bool accept_slowdown = false;
  Shard shard = {};
  std::vector<Config> candidates = {};  ///< if there are any, they stand in for the space
};

struct RunOutcome {
  Result result;
  /// Whether the trials are those of a search, and not only a look at the incumbent.
  bool searched = false;
};

/// Other work is using the device.
class Disturbed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Finds the fastest configuration whose output is right. A reference that does not build, is wrong
/// or crashes gives a broken result. Throws InputError if the size cannot be tuned, and whatever
/// the executor throws.
RunOutcome tune(Executor& executor, const Manifest& manifest, const Device& device,
                const RunRequest& request, Journal& journal);

}  // namespace ndtune
