#include "server/jobs/demand.h"

#include <algorithm>

namespace ndtune {
namespace {

/// Keeps a count, and the doubling threshold of a sweep, from overflowing.
constexpr int kMostAsksCounted = 1 << 20;

}  // namespace

void Demand::note(const ResultTable& table, const Answer& answer, Clock::time_point at) {
  const bool exact = answer.match == Answer::Match::exact;
  if (exact && !answer.stale) return;
  const Manifest& manifest = table.kernel().manifest;
  const bool listed = std::ranges::find(manifest.sizes, answer.size) != manifest.sizes.end();

  const std::scoped_lock lock(mutex_);
  if (listed || answer.stale || table.count() == 0) {
    if (waiting_.size() == kMostRemembered) waiting_.clear();
    waiting_.try_emplace({table.kernel().version, table.device().id}, Wait{at, manifest.name});
  }
  if (listed || exact) return;
  // When it is full, sizes that were asked for least go first, so a flood of new ones displaces no
  // steady one. Each sweep frees at least half.
  for (int asks = 1; wishes_.size() >= kMostRemembered; asks *= 2) {
    auto kept = wishes_;
    std::erase_if(kept, [&](const auto& entry) { return entry.second.asks <= asks; });
    if (kept.size() <= kMostRemembered / 2) wishes_ = std::move(kept);
  }
  int& asks = wishes_.try_emplace({manifest.name, table.device().id, answer.size}, Interest{at})
                  .first->second.asks;
  asks = std::min(asks + 1, kMostAsksCounted);
}

std::optional<Demand::Clock::time_point> Demand::waiting_since(const std::string& version,
                                                               const std::string& device) const {
  const std::scoped_lock lock(mutex_);
  const auto found = waiting_.find({version, device});
  return found == waiting_.end() ? std::nullopt : std::optional(found->second.since);
}

std::vector<std::string> Demand::awaited() const {
  std::vector<Wait> waits;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [subject, wait] : waiting_) waits.push_back(wait);
  }
  std::ranges::sort(waits, {}, &Wait::since);
  std::vector<std::string> names(waits.size());
  std::ranges::transform(waits, names.begin(), &Wait::kernel);
  return names;
}

std::optional<Demand::Wish> Demand::take_wish(const std::string& device, Clock::time_point at) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(wishes_, [&](const auto& entry) { return at - entry.second.since > kMemory; });
  std::erase_if(waiting_, [&](const auto& entry) { return at - entry.second.since > kMemory; });
  const auto asks = [&](const auto& entry) {
    return entry.first.device == device && !entry.second.taken ? entry.second.asks : 0;
  };
  const auto most = std::ranges::max_element(wishes_, {}, asks);
  if (most == wishes_.end() || asks(*most) < kAsksNeeded) return std::nullopt;
  most->second.taken = true;
  return most->first;
}

}  // namespace ndtune
