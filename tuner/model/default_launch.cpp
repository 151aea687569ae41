#include "tuner/model/default_launch.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "tuner/base/error.h"
#include "tuner/model/groups.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

/// The first constraint that no local size could satisfy, or null.
const Expression* broken_constraint(const Manifest& manifest, const Size& size,
                                    const std::vector<std::int64_t>& params) {
  const Bindings bindings = bind_variables(manifest, size, params);
  const auto broken = std::ranges::find_if(manifest.constraints, [&](const Expression& constraint) {
    return (constraint.uses() & Manifest::from_slot(manifest.local_slot(0))) == 0 &&
           !constraint.holds(bindings);
  });
  return broken == manifest.constraints.end() ? nullptr : &*broken;
}

std::optional<Config> closest_odd_group(const Manifest& manifest, const DeviceLimits& limits,
                                        const Size& size, Config config, const Extent& target) {
  std::optional<Config> best;
  double least = HUGE_VAL;
  for_each_local_size(limits, manifest.dimensions(), [&](const Extent& local) {
    config.local = local;
    if (plan_launch(manifest, limits, size, config) && distance(local, target) < least &&
        is_usual_group(manifest, size, config)) {
      least = distance(local, target);
      best = config;
    }
  });
  return best;
}

}  // namespace

std::optional<Config> adapt_config(const Manifest& manifest, const DeviceLimits& limits,
                                   const Size& size, Config config, std::string* why) {
  if (plan_launch(manifest, limits, size, config, 0, why)) return config;
  if (!manifest.searches_local() || (!config.local && !manifest.needs_group())) return std::nullopt;
  if (const Expression* broken = broken_constraint(manifest, size, config.params)) {
    if (why != nullptr) *why = fmt::format("the constraint \"{}\" does not hold", broken->text());
    return std::nullopt;
  }

  const Extent target = config.local.value_or(likeliest_group(manifest));
  config.local = target;
  if (plan_launch(manifest, limits, size, config, 0, why)) return config;

  for (const Extent& group : plausible_groups(manifest, limits, target)) {
    config.local = group;
    if (plan_launch(manifest, limits, size, config)) return config;
  }
  return closest_odd_group(manifest, limits, size, config, target);
}

bool departs_from_its_group(const Manifest& manifest, const DeviceLimits& limits,
                            const Config& original, const Config& adapted) {
  if (!manifest.group_matters() || constrains_group(manifest)) return false;
  if (original.local)
    return adapted.local != original.local && volume(*original.local) <= limits.group_size;
  return manifest.groups.bounded && volume(likeliest_group(manifest)) <= limits.group_size &&
         std::ranges::count(manifest.groups.likely, adapted.local) == 0;
}

std::optional<Config> default_config(const Manifest& manifest, const DeviceLimits& limits,
                                     const Size& size, std::string* why) {
  return adapt_config(manifest, limits, size, manifest.reference, why);
}

std::vector<Config> first_configs(const Manifest& manifest, const DeviceLimits& limits,
                                  const Size& size, std::size_t most) {
  constexpr std::size_t kMostSettings = 4096;
  int adaptations_left = 32;  // one that fails has tried every local size
  std::vector<Config> configs;
  std::set seen{manifest.reference.params};
  for (std::deque queue{manifest.reference}; !queue.empty(); queue.pop_front()) {
    const Config& next = queue.front();
    const Expression* broken = broken_constraint(manifest, size, next.params);
    if (broken == nullptr) {
      if (auto config = adapt_config(manifest, limits, size, next)) configs.push_back(*config);
      adaptations_left -= manifest.searches_local() ? 1 : 0;
    }
    if (configs.size() == most || adaptations_left == 0 || manifest.names_reference_params) break;
    for (std::size_t i = 0; i < manifest.params.size(); ++i) {
      // Only a change to one of its own params can mend a constraint.
      if (broken != nullptr && (broken->uses() >> manifest.param_slot(i) & 1) == 0) continue;
      for (Config changed = next; const std::int64_t value : manifest.params[i].values) {
        changed.params[i] = value;
        if (seen.size() < kMostSettings && seen.insert(changed.params).second)
          queue.push_back(changed);
      }
    }
  }
  return configs;
}

Config require_default(const Manifest& manifest, const Device& device, const Size& size) {
  std::string why;
  if (auto config = default_config(manifest, device.limits, size, &why)) return std::move(*config);
  if (auto others = first_configs(manifest, device.limits, size, 1); !others.empty())
    return std::move(others.front());
  fail(Fault::unusable,
       "{} has no legal default launch at {} on {}: {}; use another size, or change the "
       "manifest's \"reference\" or first param values",
       manifest.name, format_size(size, manifest), device.id, why);
}

}  // namespace ndtune
