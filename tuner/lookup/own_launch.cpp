#include "tuner/lookup/own_launch.h"

namespace ndtune {
namespace {

/// Whether the app runs the items that the manifest asks for, perhaps rounded up to its groups.
bool does_same_work(const Launch& own, const Launch& served) {
  for (std::size_t d = 0; d < 3; ++d) {
    const std::int64_t spare = own.global[d] - served.work[d];
    if (spare < 0 || spare >= (own.local ? (*own.local)[d] : 1)) return false;
  }
  return true;
}

bool is_padded(const Launch& launch, const Config& config) {
  for (std::size_t d = 0; d < 3; ++d) {
    if (launch.global[d] * config.variant.items[d] != launch.work[d]) return true;
  }
  return false;
}

}  // namespace

const char* reason_to_keep(const Launch& own, const Manifest& manifest, const Answer& answer) {
  if (answer.result == nullptr || answer.result->verdict != Result::Verdict::verified)
    return "no launch has been measured and verified for this size";
  const Launch& served = answer.plan.launches.front();
  if (served.global == own.global && served.local == own.local && answer.config.is_own_source())
    return nullptr;
  const Guesses& guessed = manifest.guessed;
  const bool regrouped = served.local != own.local;
  if ((guessed.global && !does_same_work(own, served)) ||
      (regrouped && manifest.groups.any() && (guessed.scalar || guessed.count)) ||
      (guessed.scalar && manifest.stages.front().guarded && is_padded(served, answer.config)))
    return "the tuned launch rests on a guess in its manifest";
  if (regrouped && answer.result->one_group && !manifest.reference.local)
    return "only one group is known to be right, and the app uses another";
  return nullptr;
}

}  // namespace ndtune
