#include "tuner/portability.h"

#include <fmt/format.h>

#include "tuner/search/awkward_sizes.h"
#include "tuner/spec/settings.h"

namespace ndtune {

std::optional<std::string> find_race(Rig& rig, const Config& config) {
  const Trial mirrored = rig.check(config, Order::mirrored);
  // A mirrored program that cannot be built or launched proves nothing either way.
  if (mirrored.ok() || mirrored.outcome == Outcome::build_failed ||
      mirrored.outcome == Outcome::refused)
    return std::nullopt;
  return "with its items run in another order, " + mirrored.detail;
}

Portability try_awkward_sizes(Rig& rig, const Manifest& manifest, const Device& device,
                              const Size& tuned, const Config& config) {
  bool proven = false;
  for (const Size& size : awkward_sizes(manifest, device.limits, tuned, config)) {
    const Trial baseline = rig.establish(size, require_default(manifest, device, size));
    if (baseline.outcome == Outcome::refused) continue;  // nothing to compare with at this size
    if (!baseline.ok()) {
      return {
          .reference_fails = true,
          .warning = fmt::format(
              "other sizes get the default, because the reference fails at {}: {}. If the kernel "
              "is not meant for that size, say so in \"constraints\"",
              format_size(size, manifest), baseline.detail)};
    }
    if (const Trial trial = rig.check(config, Order::natural); !trial.ok()) {
      return {.fails = true,
              .warning = fmt::format("{} is not served at other sizes, because at {}: {}",
                                     describe_config(write_config(config, manifest)),
                                     format_size(size, manifest), trial.detail)};
    }
    proven = true;
  }
  return {.proven = proven};
}

}  // namespace ndtune
