#include "client/launch_cache.h"

#include <algorithm>

namespace ndtune::client {
namespace {

constexpr std::size_t kNone = LaunchCaches::kMostThreads;

std::array<std::atomic<bool>, LaunchCaches::kMostThreads> seats_taken;
thread_local std::size_t my_seat = kNone;
thread_local bool asked_for_seat = false;

/// Holds the lowest number that no living thread has.
struct Seat {
  Seat() {
    const auto* free = std::ranges::find_if(
        seats_taken, [](std::atomic<bool>& taken) { return !taken.exchange(true); });
    my_seat = static_cast<std::size_t>(free - seats_taken.begin());
  }
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  // A lookup from a later destructor of this thread finds no seat, and takes the slow path.
  ~Seat() {
    if (my_seat != kNone) seats_taken[std::exchange(my_seat, kNone)] = false;
  }
};

}  // namespace

CachedLaunch& LaunchCache::keep(std::unique_ptr<CachedLaunch> cached) {
  auto& set = sets_[set_of(cached->query)];
  auto* old = std::find_if(set.begin(), set.end() - 1, [&](const auto& other) {
    return !other || other->answers(cached->target, cached->query);
  });
  latest_ = cached.get();
  *old = std::move(cached);
  std::rotate(set.begin(), old, old + 1);
  return *set.front();
}

LaunchCache* LaunchCaches::mine() {
  if (my_seat == kNone) {
    if (std::exchange(asked_for_seat, true)) return nullptr;
    static thread_local const Seat seat;
    if (my_seat == kNone) return nullptr;
  }
  std::unique_ptr<LaunchCache>& memory = memories_[my_seat];
  if (!memory) memory = std::make_unique<LaunchCache>();
  return memory.get();
}

}  // namespace ndtune::client
