#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>

#include "tuner/lookup/answer.h"

namespace ndtune {

/// Remembers which lookups found no current result, in bounded memory. Thread-safe, and never slow.
class Demand {
 public:
  using Clock = std::chrono::steady_clock;

  struct Wish {
    std::string kernel;
    std::string device;
    Size size;
    auto operator<=>(const Wish&) const = default;
  };

  /// Anyone can look sizes up, so the memory for them is bounded.
  static constexpr std::size_t kMostRemembered = 1024;
  /// A size is worth tuning once it has been asked for this often within `kMemory`.
  static constexpr int kAsksNeeded = 3;
  static constexpr std::chrono::minutes kMemory{10};

  void note(const ResultTable& table, const Answer& answer, Clock::time_point at = Clock::now());

  /// Since when apps have been waiting for this version's first or fresh results on this device.
  [[nodiscard]] std::optional<Clock::time_point> waiting_since(const std::string& version,
                                                               const std::string& device) const;

  /// The names of the kernels that apps are waiting for, the longest wait first.
  [[nodiscard]] std::vector<std::string> awaited() const;

  /// The untuned size that is asked for most on this device, if it was asked for often enough.
  /// It is not offered again while it is remembered.
  std::optional<Wish> take_wish(const std::string& device, Clock::time_point at = Clock::now());

 private:
  struct Interest {
    Clock::time_point since;
    int asks = 0;
    bool taken = false;
  };

  struct Wait {
    Clock::time_point since;
    std::string kernel;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Wait> waiting_;  ///< by version and device
  std::map<Wish, Interest> wishes_;
};

}  // namespace ndtune
