#pragma once

#include <optional>
#include <stdexcept>
#include <vector>

#include "tuner/executor/executor.h"
#include "tuner/model/device.h"
#include "tuner/model/suspects.h"
#include "tuner/search/space.h"

namespace ndtune {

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
  std::string code_hash = {};  ///< of the rewritten source, if its variants are to be tried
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

/// Other work is using the device.
class Disturbed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Finds the fastest configuration whose output is right. A reference that does not build, is wrong
/// or crashes gives a broken result. Throws InputError if the size cannot be tuned, and whatever
/// the executor throws.
Result tune(Executor& executor, const Manifest& manifest, const Device& device,
            const RunRequest& request, Journal& journal);

}  // namespace ndtune
