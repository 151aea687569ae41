#include "tuner/search/encoder.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tuner/search/knob.h"

namespace ndtune {
namespace {

using Eigen::Index;

}  // namespace

Encoder::Encoder(const Space& space, const std::vector<Prior>& priors) : space_(space) {
  std::vector<std::pair<double, double>> ranges;
  for (const Point& point : space.points) {
    const std::vector<double> values = raw(point);
    ranges.resize(values.size(), {HUGE_VAL, -HUGE_VAL});
    for (std::size_t i = 0; i < values.size(); ++i) {
      ranges[i] = {std::min(ranges[i].first, values[i]), std::max(ranges[i].second, values[i])};
    }
  }
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const auto [low, high] = ranges[i];
    if (high <= low) continue;
    float weight = KNOB("WD", 1.0);
    if (i < 2 * space.axes.size()) {
      const bool two_valued = space.axes[i / 2].values.size() == 2;
      if (i % 2 == 1 && two_valued) continue;
      weight = i % 2 == 1 ? KNOB("WP", 0.4) : two_valued ? KNOB("WB", 0.4) : KNOB("WR", 1.0);
    }
    columns_.push_back({i, low, high - low, weight});
  }

  for (const Prior& prior : priors) {
    double best = HUGE_VAL;
    for (const auto& [point, time] : prior) best = std::min(best, time.value_or(HUGE_VAL));
    if (best == HUGE_VAL) continue;
    Speeds& speeds = speeds_.emplace_back();
    for (const auto& [point, time] : prior)
      speeds[point] = time ? static_cast<float>(best / *time) : 0.0F;
  }
}

std::vector<double> Encoder::raw(const Point& point) const {
  std::vector<double> values;
  for (std::size_t i = 0; i < point.size(); ++i) {
    const std::vector<std::int64_t>& axis = space_.axes[i].values;
    const double rank =
        static_cast<double>(std::ranges::lower_bound(axis, point[i]) - axis.begin()) /
        static_cast<double>(std::max<std::size_t>(axis.size() - 1, 1));
    double position = rank;
    if (axis.front() > 0 && axis.size() > 1) {
      const double logarithm =
          std::log(static_cast<double>(std::max<std::int64_t>(point[i], 1)) /
                   static_cast<double>(axis.front())) /
          std::log(static_cast<double>(axis.back()) / static_cast<double>(axis.front()));
      position += KNOB("LOG", 0.5) * (logarithm - rank);
    }
    values.push_back(position);
    values.push_back(
        point[i] <= 0 || std::has_single_bit(static_cast<std::uint64_t>(point[i])) ? 1 : 0);
  }
  if (space_.describe) std::ranges::copy(space_.describe(point), std::back_inserter(values));
  return values;
}

Features Encoder::encode_values(std::span<const Point> points) const {
  Features rows(std::ssize(points), std::ssize(columns_));
  for (Index row = 0; const Point& point : points) {
    const std::vector<double> values = raw(point);
    for (Index i = 0; const Column& column : columns_) {
      rows(row, i++) = static_cast<float>((values[column.source] - column.low) / column.range);
    }
    ++row;
  }
  return rows;
}

Covariance Encoder::usual_for_values() const {
  Covariance covariance{.weights = Eigen::VectorXf(columns_.size()), .noise = KNOB("NOISE", 0.01)};
  std::ranges::transform(columns_, covariance.weights.data(), &Column::weight);
  return covariance;
}

Covariance Encoder::usual() const {
  Covariance covariance = usual_for_values();
  if (speeds_.empty()) return covariance;
  const auto count = static_cast<float>(priors());
  covariance.weights.conservativeResize(covariance.weights.size() + priors());
  covariance.weights.tail(priors()).setConstant(KNOB("WPRIOR", 2.0) / std::sqrt(count));
  covariance.linear = priors();
  covariance.slope = KNOB("SLOPE", 10) / count;
  return covariance;
}

/// Where the prior did not measure a point, a model of the prior stands in.
Eigen::VectorXf Encoder::speeds_at(const Speeds& speeds, std::span<const Point> points,
                                   const Features& rows) const {
  Eigen::VectorXf result(rows.rows());
  std::vector<Index> gaps;
  for (Index row = 0; const Point& point : points) {
    const auto found = speeds.find(point);
    if (found == speeds.end()) gaps.push_back(row);
    result[row++] = found == speeds.end() ? 0 : found->second;
  }
  if (gaps.empty()) return result;

  // The fastest points, and an even spread of the rest.
  constexpr std::size_t kFastest = 32;
  std::vector<std::pair<float, const Point*>> ranked;
  for (const auto& [point, speed] : speeds) ranked.emplace_back(speed, &point);
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& entry) { return entry.first; });
  std::vector<Point> known;
  std::vector<std::optional<float>> values;
  for (std::size_t i = 0; i < ranked.size(); i += i < kFastest ? 1 : 1 + ranked.size() / kFastest) {
    known.push_back(*ranked[i].second);
    values.emplace_back(ranked[i].first);
  }
  GaussianProcess model(encode_values(known), usual_for_values());
  for (Index i = 0; i < std::ssize(known); ++i) model.choose(i);
  model.add_candidates(rows(gaps, Eigen::all));
  // A guess never outranks what was measured to be best.
  result(gaps) = model.predict(values).mean.tail(std::ssize(gaps)).max(0.0F).min(0.97F);
  return result;
}

Features Encoder::encode(std::span<const Point> points) const {
  const Features values = encode_values(points);
  Features rows(values.rows(), values.cols() + priors());
  rows.leftCols(values.cols()) = values;
  for (Index column = values.cols(); const Speeds& speeds : speeds_)
    rows.col(column++) = speeds_at(speeds, points, values);
  return rows;
}

}  // namespace ndtune
