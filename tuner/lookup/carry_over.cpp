#include "tuner/lookup/carry_over.h"

#include <algorithm>
#include <cmath>

namespace ndtune {
namespace {

/// A launch may hold this many items for each that the size needs.
constexpr double kMostPadding = 1.25;
/// A speed-up above this loosens the limits in proportion, by a factor of at most `kMostSlack`.
constexpr double kGainPerSlack = 5;
constexpr double kMostSlack = 16;
/// This many idle items cost less than the launch itself.
constexpr double kFreeItems = 2048;
/// About the work-group size that a driver chooses by itself.
constexpr double kDriversGroup = 256;

double items_in(const Extent& extent) {
  return static_cast<double>(extent[0]) * static_cast<double>(extent[1]) *
         static_cast<double>(extent[2]);
}

/// The items that the first stage's global size asks for with these params.
double work_at(const Manifest& manifest, const Size& size,
               const std::vector<std::int64_t>& params) {
  const Bindings bindings = bind_variables(manifest, size, params);
  double items = 1;
  for (const Expression& length : manifest.stages.front().global)
    items *= static_cast<double>(length.evaluate(bindings).value_or(1));
  return items;
}

}  // namespace

bool carries_over(const Manifest& manifest, const Device& device, const Answer& answer) {
  const Config& config = answer.config;
  const Size& tuned = answer.result->size;
  const Launch& launch = answer.plan.launches.front();
  if (!launch.local) return true;
  const double merged = items_in(config.variant.items);
  const double launched = items_in(launch.global) * merged;
  const double needed = items_in(launch.work);
  const double group = items_in(*launch.local);
  const double groups_when_tuned = work_at(manifest, tuned, config.params) / merged / group;
  // At a size that needs padding, the gain may come from the default's poor groups alone.
  const double gain = groups_when_tuned == std::floor(groups_when_tuned)
                          ? answer.default_time_us() / answer.finalist->time_us
                          : 1;
  const double slack = std::clamp(gain / kGainPerSlack, 1.0, kMostSlack);
  if (launched > slack * kMostPadding * needed + kFreeItems) return false;

  const double groups_by_default =
      work_at(manifest, answer.size, manifest.reference.params) / kDriversGroup;
  const double wanted =
      std::min({static_cast<double>(device.compute_units), groups_when_tuned, groups_by_default});
  return 2 * slack * items_in(launch.global) / group >= wanted;
}

}  // namespace ndtune
