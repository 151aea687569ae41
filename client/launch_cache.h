#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <memory>
#include <optional>

#include "client/launcher.h"

namespace ndtune::client {

/// One query, answered.
struct CachedLaunch {
  const void* target = nullptr;  ///< the device, or the queue if it is for enqueueing
  ndtune_query query{};          ///< its strings are not ours; see `kernel` and `entry`
  std::string kernel;
  std::string entry;
  std::uint64_t generation = 0;
  Trust trust = Trust::tuned;
  Resolution resolution;
  std::optional<Launcher> launcher;

  [[nodiscard]] bool answers(const void* wanted, const ndtune_query& other) const {
    // From `size` to `local`, the struct is plain words.
    constexpr std::size_t kPlain = offsetof(ndtune_query, entry) - offsetof(ndtune_query, size);
    return target == wanted && std::memcmp(query.size, other.size, kPlain) == 0 &&
           std::strcmp(kernel.c_str(), other.kernel) == 0 &&
           (other.entry == nullptr ? entry.empty() : entry == other.entry);
  }
};

/// One thread's 256 latest answers, so that a repeated query takes no lock and allocates nothing.
class LaunchCache {
 public:
  /// Null if there is none.
  CachedLaunch* find(const void* target, const ndtune_query& query) {
    if (latest_ != nullptr && latest_->answers(target, query)) return latest_;
    for (const auto& cached : sets_[set_of(query)]) {
      if (cached && cached->answers(target, query)) return latest_ = cached.get();
    }
    return nullptr;
  }

  /// Replaces the cached for the same query, or else the oldest of its set.
  CachedLaunch& keep(std::unique_ptr<CachedLaunch> cached);

  Scratch scratch;

 private:
  static constexpr std::size_t kSetBits = 5;

  static std::size_t set_of(const ndtune_query& query) {
    std::uint64_t hash = 0;
    for (const char* c = query.kernel; *c != '\0'; ++c)
      hash = hash * 33 + static_cast<unsigned char>(*c);
    for (std::size_t i = 0; i < NDTUNE_MAX_SIZES; ++i)
      hash += static_cast<std::uint64_t>(query.size[i]) * (2 * i * 1009 + 1);
    return (hash * 0x9E3779B97F4A7C15) >> (64 - kSetBits);
  }

  CachedLaunch* latest_ = nullptr;
  std::array<std::array<std::unique_ptr<CachedLaunch>, 8>, 1U << kSetBits> sets_;
};

/// The memories of one client's threads. The client owns them, so none outlives it; a thread that
/// ends leaves its memory to the next.
class LaunchCaches {
 public:
  static constexpr std::size_t kMostThreads = 4096;

  /// Null for the threads beyond `kMostThreads`.
  LaunchCache* mine();

 private:
  std::array<std::unique_ptr<LaunchCache>, kMostThreads> memories_;
};

}  // namespace ndtune::client
