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

  /// From the same final as the finalist's time. Not for the default.
  [[nodiscard]] double default_time_us() const {
    return config.rewrite ? result->rewritten.default_time_us : result->default_time_us;
  }
};

/// The results of one kernel version on one device model. Immutable, so safe to share.
class ResultTable {
 public:
  ResultTable(std::shared_ptr<const Kernel> kernel, Device device, std::vector<Result> results);

  /// The winner at this size, else the legal portable configuration from the nearest size, else
  /// the default. Throws InputError if there is no legal launch or the default is known to fail.
  /// Variants that were verified with the rewritten source of `code_hash` count too.
  [[nodiscard]] Answer answer(const Size& size, std::string_view code_hash = {}) const;
  [[nodiscard]] Answer default_answer(const Size& size) const;
  /// The body of `GET /tune`.
  [[nodiscard]] Json write_answer(const Answer& answer) const;

  /// Why an answer that could have been a variant is none.
  [[nodiscard]] std::string why_unrewritten(const Answer& answer) const;

  [[nodiscard]] const Result* find(const Size& size) const;
  [[nodiscard]] const Kernel& kernel() const { return *kernel_; }
  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const std::vector<Result>& results() const { return results_; }

 private:
  [[nodiscard]] std::optional<Answer> offer(const Size& size, const Result& result,
                                            const Finalist& finalist) const;
  [[nodiscard]] std::optional<Answer> nearest(const Size& size, std::string_view code_hash) const;
  [[nodiscard]] std::optional<Answer> carry_over(const Size& size, const Result& result,
                                                 std::string_view code_hash) const;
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
