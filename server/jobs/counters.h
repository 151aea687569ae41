#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>
#include <string>

#include "tuner/lookup/answer.h"
#include "tuner/model/trial.h"

namespace ndtune {

/// What has happened since the start, for `GET /metrics`. Thread-safe, and never slow.
struct Counters {
  using Count = std::atomic<std::uint64_t>;
  /// The upper ends of the latency's buckets, in microseconds. One more bucket has none.
  static constexpr std::array<std::int64_t, 9> kLatencyUs{5,   10,   25,     50,     100,
                                                          250, 1000, 10'000, 100'000};

  /// `match` is empty for a lookup that got an error.
  void count_lookup(std::optional<Answer::Match> match, std::chrono::nanoseconds time) {
    ++lookups[match ? static_cast<std::size_t>(*match) : lookups.size() - 1];
    const auto* const bucket = std::ranges::lower_bound(kLatencyUs, (time.count() + 999) / 1000);
    ++latency[static_cast<std::size_t>(bucket - kLatencyUs.begin())];
    latency_ns += static_cast<std::uint64_t>(time.count());
  }

  std::array<Count, 4> lookups{};  ///< by match, and then the errors
  std::array<Count, kLatencyUs.size() + 1> latency{};
  Count latency_ns{0};
  std::array<Count, kOutcomeNames.size()> trials{};
};

}  // namespace ndtune
