#include "tuner/search/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ndtune {
namespace {

/// The coarsest timer that drivers have, with room for rounding.
constexpr double kTickUs = 1.03;

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

/// Clamps samples to their middle 60%, widened to the next value on either side if that is within
/// `tick`, and returns how many it left as they were. Interference is cut off, and a timer's
/// rounding up and down is not.
std::size_t clamp_outliers(std::vector<double>& samples, double tick) {
  std::ranges::sort(samples);
  const std::size_t cut = samples.size() < 3 ? 0 : std::max<std::size_t>(1, samples.size() / 5);
  double low = samples[cut];
  double high = samples[samples.size() - 1 - cut];
  if (const auto below = std::ranges::lower_bound(samples, low);
      below != samples.begin() && low - below[-1] <= tick)
    low = below[-1];
  if (const auto above = std::ranges::upper_bound(samples, high);
      above != samples.end() && *above - high <= tick)
    high = *above;
  const auto kept = std::ranges::count_if(
      samples, [&](double sample) { return low <= sample && sample <= high; });
  for (double& sample : samples) sample = std::clamp(sample, low, high);
  return static_cast<std::size_t>(kept);
}

}  // namespace

double winsorized_mean(std::vector<double> samples) {
  clamp_outliers(samples, kTickUs);
  return mean_of(samples);
}

double optimistic(std::vector<double> samples) {
  std::ranges::sort(samples);
  return mean_of(std::span(samples).first((samples.size() + 1) / 2));
}

double spread(std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t quarter = samples.size() / 4;
  return (samples[samples.size() - 1 - quarter] - samples[quarter]) / winsorized_mean(samples);
}

Advantage advantage(std::span<const double> challenger, std::span<const double> incumbent) {
  std::vector<double> gains(std::min(challenger.size(), incumbent.size()));
  for (std::size_t i = 0; i < gains.size(); ++i) gains[i] = std::log(incumbent[i] / challenger[i]);
  if (gains.size() < 2) return {gains.front(), HUGE_VAL};

  // Clamping shrinks the variance, which counting only the samples that were left alone makes up
  // for.
  const double tick = std::log1p(kTickUs / std::ranges::min(challenger));
  const auto kept =
      static_cast<double>(gains.size() < 5 ? gains.size() : clamp_outliers(gains, tick));
  const double mean = mean_of(gains);
  double squares = 0;
  for (const double gain : gains) squares += (gain - mean) * (gain - mean);
  // Near Student's t at 99.5%: strict, because the challenger was picked as the best of several.
  const double quantile = 2.6 + 7 / (kept - 1) + 14 / ((kept - 1) * (kept - 1));
  return {mean, quantile * std::sqrt(squares / (kept * (kept - 1)))};
}

}  // namespace ndtune
