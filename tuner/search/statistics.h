#pragma once

#include <span>
#include <vector>

namespace ndtune {

/// In a launch this long, the timer's tick and the state of a GPU's caches are lost in the total.
inline constexpr double kSteadyUs = 2000;

/// The mean of microseconds, with outliers clamped. Unlike a median, it resolves differences finer
/// than the timer's tick. Needs at least one sample, as does everything here.
double winsorized_mean(std::vector<double> samples);

/// The mean of the faster half: with few samples, interference can only have added time.
double optimistic(std::vector<double> samples);

/// The interquartile range over the typical value.
double spread(std::vector<double> samples);

/// How much faster one configuration is than another, as the logarithm of the ratio of times.
struct Advantage {
  double mean = 0;
  double margin = 0;  ///< noise can explain a mean up to this far from the truth

  [[nodiscard]] bool surely_above(double bar) const { return mean - margin > bar; }
};

/// Compares samples taken in the same rounds, pair by pair, so that drift cancels.
/// Rounds that only the longer list has are left out.
Advantage advantage(std::span<const double> challenger, std::span<const double> incumbent);

}  // namespace ndtune
