#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "tuner/search/encoder.h"
#include "tuner/search/stopping_rule.h"
#include "tuner/search/strategy.h"

namespace ndtune {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;

/// The expected excess of a normal variable over `bar`. The logistic curve stands in for the normal
/// one, which vectorises, and its heavier tail suits a model that is often wrong.
ArrayXf expected_improvement(const ArrayXf& mean, const ArrayXf& deviation, float bar) {
  const ArrayXf width = deviation * 0.55F;
  const ArrayXf z = ((mean - bar) / width).max(-60.0F).min(60.0F);
  const ArrayXf odds = z.exp();
  return width * (z < -8).select(odds, (1 + odds).log());
}

std::size_t count_axes(const Space& space, bool rebuilding) {
  return static_cast<std::size_t>(std::ranges::count_if(space.axes, [&](const Axis& axis) {
    return axis.values.size() > 1 && (axis.rebuilds || !rebuilding);
  }));
}

class GuidedSearch final : public Strategy {
 public:
  GuidedSearch(Space space, const std::vector<Prior>& priors, std::uint32_t seed,
               const ModelSettings& settings)
      : space_(std::move(space)),
        encoder_(space_, priors, settings),
        model_(encoder_.encode({}), encoder_.usual()),
        stopping_(count_axes(space_, false), count_axes(space_, true), settings.patience,
                  settings.least_gain),
        random_(seed) {
    std::vector<Point> points = space_.points;
    for (const Prior& prior : priors) {
      if (!space_.contains) break;
      for (const auto& [point, time] : prior) {
        if (time && on_axes(point) && space_.contains(point)) points.push_back(point);
      }
    }
    std::ranges::shuffle(points, random_);  // ties go to the first
    admit(points);
  }

  std::optional<Point> propose(Lane lane) override {
    if (candidates_.empty() || model_.chosen().size() >= kMostTrials) return std::nullopt;
    if (scores_.size() == 0) scores_ = score();
    Index best = -1;
    float highest = 0;
    hope_ = build_hope_ = 0;
    for (Index i = 0; i < scores_.size(); ++i) {
      const Candidate& candidate = at(i);
      const Program program = programs_[candidate.program];
      if (candidate.speed) continue;
      hope_ = std::max(hope_, scores_[i]);
      if (program != Program::built) build_hope_ = std::max(build_hope_, scores_[i]);
      if (candidate.chosen) continue;
      if (lane != Lane::any &&
          program != (lane == Lane::new_program ? Program::unbuilt : Program::built))
        continue;
      const float worth = scores_[i] * (program == Program::unbuilt ? kBuildDiscount : 1);
      if (best < 0 || worth > highest) std::tie(best, highest) = std::pair(i, worth);
    }
    // An idle device is free, but each trial makes the model slower and a slow one holds up the
    // rest.
    if (best < 0 || (lane == Lane::built_program && highest < 0.02F * hope_)) return std::nullopt;
    choose(best);
    return *at(best).point;
  }

  void observe(const Point& point, std::optional<double> time) override {
    if (!index_.contains(point)) admit({point});
    const Index i = index_.at(point);
    if (!at(i).chosen) choose(i);
    Candidate& candidate = at(i);
    candidate.speed = time ? 1 / *time : 0;
    stopping_.record(time,
                     std::exchange(programs_[candidate.program], Program::built) != Program::built);
    ++observed_;
    scores_.resize(0);
    if (*candidate.speed > best_speed_) {
      best_speed_ = *candidate.speed;
      if (space_.contains) admit(neighbours(point));
    }
  }

  [[nodiscard]] bool settled() const override { return stopping_.settled(hope_, build_hope_); }

 private:
  static constexpr std::size_t kMostTrials = 1000;
  /// Mild, because a build also opens all of its program's cheap trials.
  static constexpr float kBuildDiscount = 0.9F;

  enum class Program : std::uint8_t { unbuilt, building, built };
  struct Candidate {
    const Point* point;
    std::size_t program;
    bool chosen = false;
    std::optional<double> speed = {};  ///< 0 for a failure
  };

  Candidate& at(Index i) { return candidates_[static_cast<std::size_t>(i)]; }

  [[nodiscard]] bool on_axes(const Point& point) const {
    return std::ranges::equal(point, space_.axes, [](std::int64_t value, const Axis& axis) {
      return std::ranges::binary_search(axis.values, value);
    });
  }

  void admit(const std::vector<Point>& points) {
    std::vector<Point> fresh;
    for (const Point& point : points) {
      const auto [entry, added] = index_.try_emplace(point, std::ssize(candidates_));
      if (!added) continue;
      const auto [program, first] =
          program_index_.try_emplace(program_of(point, space_.axes), programs_.size());
      if (first) programs_.push_back(Program::unbuilt);
      candidates_.push_back({&entry->first, program->second});
      fresh.push_back(point);
    }
    if (!fresh.empty()) model_.add_candidates(encoder_.encode(fresh));
  }

  /// Legal points one change away, and some that are two away, since constraints often bind pairs.
  std::vector<Point> neighbours(const Point& centre) {
    constexpr std::size_t kWanted = 192;
    std::vector<Point> found;
    for (int attempt = 0; attempt < 1500 && found.size() < kWanted; ++attempt) {
      Point point = centre;
      for (int change = 0; change <= attempt % 3; ++change) {
        const std::size_t axis = random_() % point.size();
        const std::vector<std::int64_t>& values = space_.axes[axis].values;
        const auto rank = std::ranges::lower_bound(values, point[axis]) - values.begin();
        const auto moved = attempt % 2 == 0
                               ? rank + static_cast<std::ptrdiff_t>(random_() % 5) - 2
                               : static_cast<std::ptrdiff_t>(random_() % values.size());
        point[axis] = values[static_cast<std::size_t>(
            std::clamp<std::ptrdiff_t>(moved, 0, std::ssize(values) - 1))];
      }
      if (!index_.contains(point) && space_.contains(point)) found.push_back(std::move(point));
    }
    return found;
  }

  void choose(Index i) {
    model_.choose(i);
    at(i).chosen = true;
    Program& program = programs_[at(i).program];
    if (program == Program::unbuilt) program = Program::building;
    scores_.resize(0);
  }

  /// Speeds relative to the best, in the order of choosing. Speed, not time, keeps the model's
  /// attention on fast points. A failure counts as the slowest success.
  std::vector<std::optional<float>> relative_speeds() {
    double slowest = best_speed_ / 2;
    for (const Index i : model_.chosen()) {
      if (const double speed = at(i).speed.value_or(0); speed > 0)
        slowest = std::min(slowest, speed);
    }
    std::vector<std::optional<float>> values;
    for (const Index i : model_.chosen()) {
      const auto& speed = at(i).speed;
      auto& value = values.emplace_back();
      if (speed)
        value =
            best_speed_ > 0 ? static_cast<float>(std::max(*speed, slowest) / best_speed_) : 0.0F;
    }
    return values;
  }

  void refit(const std::vector<std::optional<float>>& values) {
    constexpr std::size_t kMostFitted = 96;
    std::vector<Index> rows;
    std::vector<float> known;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto& value = values[i];
      if (!value || (observed_ > kMostFitted && random_() % observed_ >= kMostFitted)) continue;
      rows.push_back(model_.chosen()[i]);
      known.push_back(*value);
    }
    Covariance covariance = model_.covariance();
    covariance.fit(model_.candidates()(rows, Eigen::all),
                   Eigen::Map<Eigen::VectorXf>(known.data(), std::ssize(known)), encoder_.usual());
    model_.reset(covariance);
    next_refit_ = observed_ + std::max<std::size_t>(2, observed_ / 3);
  }

  /// Without priors, the first trial is a random one that the trend favours. The model then heads
  /// for the corners, where it knows least, so the third is sent to the middle.
  ArrayXf opening_scores(const ArrayXf& trend) {
    if (encoder_.priors() > 0) return 1 + trend;
    ArrayXf scores = trend;
    if (!model_.chosen().empty()) scores -= 0.1F * encoder_.eccentricity(model_.candidates());
    for (float& score : scores) score += std::uniform_real_distribution<float>(0, 0.05F)(random_);
    return 1 + scores - scores.minCoeff();
  }

  ArrayXf score() {
    const ArrayXf trend = encoder_.trend(model_.candidates());
    if (model_.chosen().empty() || (model_.chosen().size() == 2 && encoder_.priors() == 0))
      return opening_scores(trend);
    std::vector<std::optional<float>> values = relative_speeds();
    float sum = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (auto& value = values[i]) sum += * value -= trend[model_.chosen()[i]];
    }
    const float level = observed_ > 0 ? sum / static_cast<float>(observed_) : 0;
    for (auto& value : values) {
      if (value) *value -= level;
    }
    if (observed_ >= next_refit_) refit(values);
    const auto [mean, deviation] = model_.predict(values);
    return expected_improvement(mean + trend + level, deviation, 1);
  }

  Space space_;
  Encoder encoder_;
  GaussianProcess model_;
  StoppingRule stopping_;
  std::mt19937 random_;
  std::map<Point, Index> index_;
  std::vector<Candidate> candidates_;
  std::map<Point, std::size_t> program_index_;
  std::vector<Program> programs_;
  ArrayXf scores_;  ///< empty when out of date
  double best_speed_ = 0;
  std::size_t observed_ = 0;
  std::size_t next_refit_ = 6;
  float hope_ = 1;
  float build_hope_ = 1;
};

}  // namespace

std::unique_ptr<Strategy> guided_search(Space space, const std::vector<Prior>& priors,
                                        std::uint32_t seed, const ModelSettings& settings) {
  return std::make_unique<GuidedSearch>(std::move(space), priors, seed, settings);
}

}  // namespace ndtune
