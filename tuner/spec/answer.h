#pragma once

#include <memory>
#include <set>
#include <vector>

#include "tuner/spec/kernel.h"
#include "tuner/spec/launch.h"
#include "tuner/spec/result.h"

namespace ndtune {

/// The launch for one size. It points into the ResultTable that gave it.
struct Answer {
  enum class Match : std::uint8_t { exact, nearest, fallback };

  Match match = Match::fallback;
  Size size;
  Config config;
  Plan plan;
  const Result* result = nullptr;  ///< null for the default
  const Finalist* finalist = nullptr;
  bool verified = false;
  bool stale = false;
};

/// The results of one kernel version on one device model. Immutable, so safe to share.
class ResultTable {
 public:
  ResultTable(std::shared_ptr<const Kernel> kernel, Device device, std::vector<Result> results);

  /// The winner at this size, else the legal portable configuration from the nearest size, else
  /// the default. Throws InputError if there is no legal launch or the default is known to fail.
  [[nodiscard]] Answer answer(const Size& size) const;
  [[nodiscard]] Answer default_answer(const Size& size) const;
  /// The body of `GET /tune`.
  [[nodiscard]] Json write_answer(const Answer& answer) const;

  [[nodiscard]] const Result* find(const Size& size) const;
  [[nodiscard]] const Kernel& kernel() const { return *kernel_; }
  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const std::vector<Result>& results() const { return results_; }

 private:
  [[nodiscard]] std::optional<Answer> offer(const Size& size, const Result& result,
                                            const Finalist& finalist) const;
  [[nodiscard]] std::optional<Answer> nearest(const Size& size) const;
  void refuse_if_broken(const Result& result) const;

  std::shared_ptr<const Kernel> kernel_;
  Device device_;
  std::set<Config> unportable_;  ///< of all results: passing beside one size does not undo failing
                                 ///< beside another
  std::string default_warning_;  ///< set if the default has failed at an awkward size
  std::vector<Result> results_;  ///< sorted by size
};

const char* match_name(Answer::Match match);

/// How far apart two sizes are: the sum, over variables, of the absolute logarithm of their ratio.
double size_distance(const Size& a, const Size& b);

}  // namespace ndtune
