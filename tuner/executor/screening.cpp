#include "tuner/executor/screening.h"

#include <algorithm>

#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

/// How far behind the best a time can be through noise alone.
struct NoiseMargin {
  double ratio;
  double extra_us;

  [[nodiscard]] double above(double best_us) const { return ratio * best_us + extra_us; }
};

/// A checked launch on a GPU finds cold caches. That can add much to a short launch...
constexpr NoiseMargin kShortFirstLaunch{1.5, 20};
/// ...but only about a millisecond to a long one.
constexpr NoiseMargin kLongFirstLaunch{1.1, 1000};

struct ScreeningRule {
  NoiseMargin margin;  ///< of one timed launch
  double budget_us;    ///< for all further launches of one candidate
  double steady_us;    ///< a launch this long needs no second sample
  double most_rounds;
};

/// A CPU's times are noisier than a GPU's, and its launches longer.
constexpr ScreeningRule kGpuScreening{{1.15, 2}, 200, kSteadyUs, 9};
constexpr ScreeningRule kCpuScreening{{1.5, 2}, 5000, 1e4, 4};
/// With the first launch, this makes three samples, so that one outlier can be told.
constexpr double kFewestFurtherRounds = 2;
/// After a build, a CPU's caches take a few launches to hold the buffers again. So where they are
/// meant to be warm, a candidate gets up to this many rounds...
constexpr double kMostWarmingRounds = 9;
/// ...even if it seems far behind, provided that the budget allows this many.
constexpr double kFewestWarmingRounds = 4;

}  // namespace

bool is_clear_loser_on_gpu(double time_us, double best_us) {
  return time_us > std::min(kShortFirstLaunch.above(best_us), kLongFirstLaunch.above(best_us));
}

double further_rounds(double time_us, double best_us, bool cpu, bool warm_cache) {
  const ScreeningRule& rule = cpu ? kCpuScreening : kGpuScreening;
  const bool warming = cpu && warm_cache;
  const double affordable = rule.budget_us / time_us;
  const bool may_win =
      time_us < rule.margin.above(best_us) || (warming && affordable > kFewestWarmingRounds);
  if (!may_win || time_us >= rule.steady_us) return 0;
  return std::clamp(affordable, kFewestFurtherRounds,
                    warming ? kMostWarmingRounds : rule.most_rounds);
}

}  // namespace ndtune
