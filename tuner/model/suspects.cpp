#include "tuner/model/suspects.h"

#include "tuner/model/groups.h"

namespace ndtune {

void Suspects::add(const Result& result) {
  configs.insert(result.unportable.begin(), result.unportable.end());
  default_fails_at.insert(result.default_fails_at.begin(), result.default_fails_at.end());
  if (result.default_fails) default_warning = result.warning;
}

bool is_proven(const Manifest& manifest, const Result& result, const Finalist& finalist) {
  // Drivers report a few bytes of local memory for kernels that use none.
  constexpr std::int64_t kOverheadBytes = 16;
  if (result.checks >= Result::kChecks || !manifest.searches_local()) return true;
  const Config& config = finalist.config;
  if (config.local && config.local == manifest.reference.local) return true;
  // An old export does not say what its kernel depends on.
  if (manifest.groups.stages.empty()) return finalist.own_local_bytes <= kOverheadBytes;
  if (!manifest.group_matters()) return true;
  if (!is_usual_group(manifest, result.size, config)) return false;
  // Otherwise it was compared with a reference whose own group may have been wrong.
  return manifest.reference.local || config.local == likeliest_group(manifest) ||
         (manifest.needs_local && manifest.groups.likely.empty() && !manifest.guessed.scalar);
}

}  // namespace ndtune
