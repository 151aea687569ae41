#include "tuner/search/encoder.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ndtune {
namespace {

using Eigen::Index;

double logarithm(std::int64_t value) {
  return std::log2(static_cast<double>(std::max<std::int64_t>(value, 1)));
}

}  // namespace

Encoder::Encoder(const Space& space, const std::vector<Prior>& priors,
                 const ModelSettings& settings)
    : space_(space), settings_(settings) {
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
    Kind kind = Kind::description;
    if (i < 2 * space.axes.size()) {
      const bool two_valued = space.axes[i / 2].values.size() == 2;
      if (i % 2 == 1 && two_valued) continue;
      kind = i % 2 == 1 ? Kind::power_of_two : two_valued ? Kind::flag : Kind::place;
    }
    columns_.push_back({i, kind, low, high - low});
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

double Encoder::place(std::int64_t value, const Axis& axis) const {
  const std::vector<std::int64_t>& values = axis.values;
  if (values.size() < 2) return 0;
  const double rank =
      static_cast<double>(std::ranges::lower_bound(values, value) - values.begin()) /
      static_cast<double>(values.size() - 1);
  if (values.front() <= 0) return rank;
  const double low = logarithm(values.front());
  const double span = std::max(logarithm(values.back()) - low, 1e-9);
  return std::lerp(rank, (logarithm(value) - low) / span, double{settings_.logarithmic});
}

std::vector<double> Encoder::raw(const Point& point) const {
  std::vector<double> values;
  double product = 0;
  for (std::size_t i = 0; i < point.size(); ++i) {
    values.push_back(place(point[i], space_.axes[i]));
    values.push_back(
        point[i] <= 0 || std::has_single_bit(static_cast<std::uint64_t>(point[i])) ? 1 : 0);
    product += logarithm(point[i]);
  }
  // Most params are factors of the work per group, which is what registers and caches limit.
  values.push_back(product);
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
  Covariance covariance{.weights = Eigen::VectorXf(columns_.size()),
                        .additive = settings_.additive,
                        .noise = settings_.noise};
  std::ranges::transform(columns_, covariance.weights.data(), [&](const Column& column) {
    return column.kind == Kind::flag           ? settings_.flag_weight
           : column.kind == Kind::power_of_two ? 0.4F
                                               : 1.0F;
  });
  return covariance;
}

Eigen::ArrayXf Encoder::trend(const Features& rows) const {
  if (priors() > 0) {
    const Eigen::ArrayXf mean = rows.rightCols(priors()).rowwise().mean();
    return mean / std::max(mean.maxCoeff(), 1e-6F);
  }
  Eigen::ArrayXf sum = Eigen::ArrayXf::Zero(rows.rows());
  for (Index i = 0; const Column& column : columns_) {
    if (column.kind == Kind::power_of_two)
      sum += settings_.power_of_two_bonus * rows.col(i).array();
    ++i;
  }
  return sum;
}

Eigen::ArrayXf Encoder::eccentricity(const Features& rows) const {
  Eigen::ArrayXf sum = Eigen::ArrayXf::Zero(rows.rows());
  for (Index i = 0; const Column& column : columns_) {
    if (column.kind == Kind::place) sum += (2 * rows.col(i).array() - 1).square();
    ++i;
  }
  return sum;
}

Covariance Encoder::usual() const {
  Covariance covariance = usual_for_values();
  if (speeds_.empty()) return covariance;
  const auto count = static_cast<float>(priors());
  covariance.weights.conservativeResize(covariance.weights.size() + priors());
  covariance.weights.tail(priors()).setConstant(2 / std::sqrt(count));
  covariance.linear = priors();
  covariance.slope = settings_.prior_slope / count;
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
