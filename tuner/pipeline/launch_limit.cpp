#include "tuner/pipeline/launch_limit.h"

#include <algorithm>
#include <cmath>

#include "tuner/base/error.h"
#include "tuner/model/settings.h"
#include "tuner/search/small_sizes.h"

namespace ndtune {
namespace {

/// The checks of the reference, a few trials, a race and the checks of its winner take this many.
constexpr double kFewestLaunches = 24;
/// After the search of the own source: a few variants, the race, and the checks of two winners.
constexpr double kLaunchesWithVariants = 60;

/// By how much a run may overrun. A small budget asks for a short search, and no more than that.
Seconds grace_for(Seconds budget) { return std::max(budget / 4, Seconds(1)); }

std::string advise_size(const Evaluator& evaluator, const Config& config, double fraction) {
  const auto size = shrunk_size(evaluator.manifest(), evaluator.device().limits,
                                evaluator.request().size, config, fraction);
  return size ? "tune --size " + format_size(*size, evaluator.manifest()) : "tune a smaller size";
}

}  // namespace

void require_safe_launch(Evaluator& evaluator, const Config& config) {
  const auto limit = evaluator.executor().watchdog_limit();
  if (!limit) return;
  for (const double fraction : {1.0 / 512, 1.0 / 64, 1.0 / 8}) {
    const auto size = shrunk_size(evaluator.manifest(), evaluator.device().limits,
                                  evaluator.request().size, config, fraction);
    const Trial trial =
        size ? evaluator.establish(*size, config) : Trial{.outcome = Outcome::refused};
    if (!trial.ok()) continue;
    const Seconds expected(1e-6 * trial.time_us / fraction);
    if (expected < *limit / 32) return;
    // A small launch cannot fill the device, so only one that took long itself predicts well.
    if (expected > *limit && (fraction > 0.1 || expected * fraction * 8 > *limit)) {
      fail(Fault::unusable,
           "a launch would take about {:.2g} s, and a GPU that drives a display is reset after a "
           "few; {}, or raise the trial timeout if this one drives none",
           expected.count(), advise_size(evaluator, config, *limit / expected / 4));
    }
  }
}

void require_time_to_tune(const Evaluator& evaluator, double reference_us) {
  const Seconds needed(kFewestLaunches * 1e-6 * reference_us);
  const Seconds budget = evaluator.request().budget;
  if (!evaluator.request().firm_budget || needed < budget + grace_for(budget)) return;
  fail(Fault::unusable,
       "a launch takes {:.2g} s, so {:.3g} s is too short a budget to verify anything; {}, or give "
       "it --budget {:.0f}s",
       1e-6 * reference_us, budget.count(),
       advise_size(evaluator, evaluator.reference(), budget / needed / 2),
       std::ceil(2 * needed.count()));
}

bool can_afford_variants(const Evaluator& evaluator, Seconds left) {
  const Seconds needed(kLaunchesWithVariants * 1e-6 * evaluator.reference_us());
  return !evaluator.request().firm_budget ||
         needed < std::max(left, Seconds(0)) + grace_for(evaluator.request().budget);
}

std::int64_t smallest_safe_group(const Evaluator& evaluator, double reference_us) {
  constexpr double kLanes = 64;
  const auto limit = evaluator.executor().watchdog_limit();
  return limit ? std::llround(
                     std::clamp(2 * kLanes * 1e-6 * reference_us / limit->count(), 1.0, kLanes))
               : 1;
}

}  // namespace ndtune
