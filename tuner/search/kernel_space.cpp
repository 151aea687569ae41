#include "tuner/search/kernel_space.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "tuner/base/error.h"
#include "tuner/model/groups.h"
#include "tuner/search/local_sizes.h"

namespace ndtune {
namespace {

constexpr std::size_t kMostListed = 8192;
constexpr std::size_t kSampleSize = 4096;
constexpr std::size_t kMostExhaustive = 1'000'000;
// A step is about the work of evaluating one term of an expression: 5 to 10 ns.
constexpr std::int64_t kListingSteps = 12'000'000;
constexpr std::int64_t kSamplingSteps = 25'000'000;
constexpr std::int64_t kStubbornSteps = 1'000'000'000;

Config to_config(const Point& point, const Manifest& manifest) {
  const auto local = point.begin() + std::ssize(manifest.params);
  Config config{.params = {point.begin(), local}, .local = std::nullopt};
  if (local != point.end())
    std::copy(local, point.end(), config.local.emplace(Extent{1, 1, 1}).begin());
  return config;
}

std::optional<Point> to_point(const Config& config, const Manifest& manifest) {
  if (!config.is_own_source()) return std::nullopt;
  Point point = config.params;
  if (!manifest.searches_local()) return point;
  if (!config.local) return std::nullopt;
  std::copy_n(config.local->begin(), manifest.dimensions(), std::back_inserter(point));
  return point;
}

bool is_candidate(const Manifest& manifest, const DeviceLimits& limits, const Size& size,
                  const Config& config) {
  return is_usual_group(manifest, size, config) && plan_launch(manifest, limits, size, config);
}

/// A depth-first walk that tests each constraint as soon as its variables are set.
class Walk {
 public:
  Walk(const Manifest& manifest, const DeviceLimits& limits, const Size& size,
       std::vector<Extent> locals)
      : manifest_(manifest),
        limits_(limits),
        size_(size),
        locals_(std::move(locals)),
        config_(manifest.reference),
        bindings_(bind_variables(manifest, size, config_.params)) {
    order_levels();
  }

  /// Adds every point, in order, unless there are more than `most` or the steps run out.
  bool list(std::size_t most, std::int64_t steps) {
    steps_ = steps;
    return descend(0, false, [&] { return found_.size() <= most; });
  }

  /// Replaces the points with those that walks in random order meet first.
  void sample() {
    std::set<Point> listed = std::exchange(found_, {});
    for (std::int64_t spent = 0;
         found_.size() < kSampleSize &&
         spent < (found_.empty() && listed.empty() ? kStubbornSteps : kSamplingSteps);) {
      constexpr std::int64_t kStepsPerWalk = 100'000;
      steps_ = kStepsPerWalk;
      descend(0, true, [] { return false; });
      spent += kStepsPerWalk - steps_ + kLeafSteps;
    }
    // A listing that stopped early covers one corner, but that is better than too few points.
    while (found_.size() < kSampleSize && !listed.empty())
      found_.insert(listed.extract(listed.begin()));
  }

  [[nodiscard]] std::vector<Point> points() const { return {found_.begin(), found_.end()}; }

 private:
  static constexpr std::int64_t kLeafSteps = 40;

  struct Level {
    std::size_t variable;  ///< a param's index, or their count for the local size
    std::vector<Expression> rules;
    std::int64_t steps = 2;  ///< for trying one value
  };

  [[nodiscard]] VariableSet slots_of(std::size_t variable) const {
    return VariableSet{variable < manifest_.params.size() ? 1U : 7U}
           << manifest_.param_slot(variable);
  }

  /// Takes next a variable of the constraint that is closest to being testable.
  void order_levels() {
    std::vector<Expression> rules;
    for (const Expression& constraint : manifest_.constraints) {
      std::ranges::move(constraint.conjuncts(), std::back_inserter(rules));
    }
    std::vector<std::size_t> left(manifest_.params.size() + (manifest_.searches_local() ? 1 : 0));
    std::iota(left.begin(), left.end(), 0);
    VariableSet unset = Manifest::from_slot(manifest_.param_slot(0));
    while (!left.empty()) {
      const auto next = std::ranges::min_element(left, {}, [&](std::size_t variable) {
        int least = INT32_MAX;
        for (const Expression& rule : rules) {
          if ((rule.uses() & slots_of(variable)) != 0)
            least = std::min(least, std::popcount(rule.uses() & unset));
        }
        return least;
      });
      unset &= ~slots_of(*next);
      const auto ready = std::ranges::partition(
          rules, [&](const Expression& e) { return (e.uses() & unset) != 0; });
      levels_.push_back({*next, {ready.begin(), ready.end()}});
      for (const Expression& rule : ready) levels_.back().steps += rule.terms();
      rules.erase(ready.begin(), ready.end());
      left.erase(next);
    }
  }

  /// False once `carry_on` has said no or the steps have run out.
  template <typename CarryOn>
  bool descend(std::size_t depth, bool shuffled, const CarryOn& carry_on) {
    if (depth == levels_.size()) {
      steps_ -= kLeafSteps;
      if (!is_candidate(manifest_, limits_, size_, config_)) return true;
      if (auto point = to_point(config_, manifest_)) found_.insert(std::move(*point));
      return carry_on();
    }
    const Level& level = levels_[depth];
    const bool is_param = level.variable < manifest_.params.size();
    const std::size_t count =
        is_param ? manifest_.params[level.variable].values.size() : locals_.size();
    // A random start and a prime stride visit every value without favouring the neighbours of gaps.
    const std::size_t start = shuffled ? random_() : 0;
    const std::size_t stride =
        shuffled ? std::array{1000003U, 1299709U, 1000033U, 2750159U}[random_() % 4] : 1;
    for (std::size_t turn = 0; turn < count; ++turn) {
      steps_ -= level.steps;
      if (steps_ < 0) return false;
      const std::size_t i = (start + turn * stride) % count;
      std::int64_t* slot = &bindings_[manifest_.param_slot(level.variable)];
      if (is_param) {
        *slot = config_.params[level.variable] = manifest_.params[level.variable].values[i];
      } else {
        config_.local = locals_[i];
        std::ranges::copy(locals_[i], slot);
      }
      if (std::ranges::all_of(level.rules,
                              [&](const Expression& e) { return e.holds(bindings_); }) &&
          !descend(depth + 1, shuffled, carry_on)) {
        return false;
      }
    }
    return true;
  }

  const Manifest& manifest_;
  const DeviceLimits& limits_;
  const Size& size_;
  std::vector<Extent> locals_;
  Config config_;
  Bindings bindings_;
  std::vector<Level> levels_;
  std::set<Point> found_;
  std::int64_t steps_ = 0;
  std::minstd_rand random_{1};  // NOLINT(cert-msc51-cpp): one manifest gives one sample
};

std::vector<Axis> axes_of(const Manifest& manifest, const std::vector<Extent>& locals) {
  std::vector<Axis> axes;
  for (const Param& param : manifest.params) {
    axes.push_back({param.values, param.compiled});
    std::ranges::sort(axes.back().values);
  }
  for (std::size_t d = 0; manifest.searches_local() && d < manifest.dimensions(); ++d) {
    std::set<std::int64_t> lengths;
    for (const Extent& local : locals) lengths.insert(local[d]);
    axes.push_back({{lengths.begin(), lengths.end()}, false});
  }
  return axes;
}

}  // namespace

std::vector<double> describe_geometry(const std::optional<Plan>& plan) {
  if (!plan) return {0, 0, 0};
  const Launch& launch = plan->launches.front();
  const Extent local = launch.local.value_or(Extent{1, 1, 1});
  const auto items = static_cast<double>(local[0] * local[1] * local[2]);
  double total = 0;
  for (const std::int64_t length : launch.global) total += std::log2(static_cast<double>(length));
  const double busy_lanes = items / (32 * std::ceil(items / 32));
  return {std::log2(items), busy_lanes, total};
}

Space kernel_space(const Manifest& manifest, const DeviceLimits& limits, const Size& size,
                   bool whole) {
  Space space;
  for (const bool all_locals : {false, true}) {
    const std::vector<Extent> locals = manifest.searches_local()
                                           ? local_sizes(manifest, limits, size, all_locals)
                                           : std::vector<Extent>{};
    Walk walk(manifest, limits, size, locals);
    if (!walk.list(whole ? kMostExhaustive : kMostListed, whole ? kStubbornSteps : kListingSteps)) {
      if (whole) {
        fail(Fault::too_large,
             "{} has too many configurations to try all (the limit is {}); "
             "add constraints, or search within a budget",
             manifest.name, kMostExhaustive);
      }
      walk.sample();
      space.contains = [=, &manifest](const Point& point) {
        return is_candidate(manifest, limits, size, to_config(point, manifest));
      };
    }
    space.axes = axes_of(manifest, locals);
    space.points = walk.points();
    if (!space.points.empty() || !manifest.searches_local()) break;
  }
  space.describe = [=, &manifest](const Point& point) {
    return describe_geometry(plan_launch(manifest, limits, size, to_config(point, manifest)));
  };
  return space;
}

Space listed_space(const Manifest& manifest, const DeviceLimits& limits, const Size& size,
                   const std::vector<Config>& configs) {
  std::set<Point> points;
  std::vector<Extent> locals;
  for (const Config& config : configs) {
    auto point = to_point(config, manifest);
    if (!point || !is_candidate(manifest, limits, size, config)) continue;
    points.insert(std::move(*point));
    if (config.local) locals.push_back(*config.local);
  }
  return {axes_of(manifest, locals), {points.begin(), points.end()}};
}

Coordinates kernel_coordinates(const Manifest& manifest) {
  return {[&](const Point& point) { return to_config(point, manifest); },
          [&](const Config& config) { return to_point(config, manifest); }};
}

}  // namespace ndtune
