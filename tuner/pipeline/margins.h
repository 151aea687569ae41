#pragma once

#include "tuner/base/text.h"
#include "tuner/model/device.h"
#include "tuner/search/strategy.h"

namespace ndtune {

/// The thresholds of a run that depend on the kind of device.
struct Margins {
  double least_gain;  ///< see RaceRules
  double shortlist;   ///< how far behind the best a rough time may be, to enter the race
  double change;      ///< a ratio of times that means that something has changed
  double unsteady;    ///< a spread of samples that means other work
  Seconds allowance;  ///< see RaceRules
  ModelSettings search = {};
};

inline constexpr Margins kGpuMargins{.least_gain = 0.005,
                                     .shortlist = 1.06,
                                     .change = 1.1,
                                     .unsteady = 0.1,
                                     .allowance = Seconds(0.15)};

/// A CPU shares its cores and caches with everything else, so it gets wider margins. Each of its
/// trials also costs a compilation, so its search gives up sooner.
inline constexpr Margins kCpuMargins{
    .least_gain = 0.02,
    .shortlist = 1.3,
    .change = 1.5,
    .unsteady = 0.5,
    .allowance = Seconds(0.6),
    .search = {.power_of_two_bonus = 0.25F, .patience = 1.75F, .least_gain = 0.04F}};

inline const Margins& margins_for(const Device& device) {
  return device.is_cpu() ? kCpuMargins : kGpuMargins;
}

}  // namespace ndtune
