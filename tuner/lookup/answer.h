#pragma once

#include <memory>
#include <vector>

#include "tuner/lookup/documents.h"
#include "tuner/lookup/size_index.h"
#include "tuner/model/default_launch.h"
#include "tuner/model/kernel.h"
#include "tuner/model/result.h"
#include "tuner/model/suspects.h"

namespace ndtune {

/// What a caller can build.
enum class Sources : std::uint8_t {
  own,  ///< only the kernel's source, as its user wrote it
  any,  ///< the stored code of variants too
};

/// The launch for one size.
struct Answer {
  using Match = AnswerMatch;

  Match match = Match::fallback;
  Size size;
  Config config;
  Plan plan;
  std::shared_ptr<const Result> result = {};  ///< null for the default
  const Finalist* finalist = nullptr;
  bool verified = false;
  bool stale = false;
  std::string warning = {};  ///< for the default; others have their result's

  /// Needs a `result`.
  [[nodiscard]] double default_time_us() const { return result->default_time_us; }
};

/// Where a table's results are kept. Thread-safe.
class ResultSource {
 public:
  ResultSource() = default;
  ResultSource(const ResultSource&) = delete;
  ResultSource& operator=(const ResultSource&) = delete;
  virtual ~ResultSource() = default;

  /// The result for `size`, which has this number in the table's index.
  [[nodiscard]] virtual std::shared_ptr<const Result> at(
      std::size_t number, std::span<const std::int64_t> size) const = 0;
};

/// The results of one kernel version on one device model. Immutable, so safe to share.
class ResultTable {
 public:
  /// How many tuned sizes are asked for a configuration that is legal at another.
  static constexpr std::size_t kMostNeighbours = 64;

  ResultTable(std::shared_ptr<const Kernel> kernel, Device device, std::vector<Result> results,
              VariantSources variants = {});
  ResultTable(std::shared_ptr<const Kernel> kernel, Device device, SizeIndex sizes,
              Suspects suspects, std::unique_ptr<const ResultSource> source,
              VariantSources variants);

  /// The winner at this size, else the legal portable configuration from the nearest size, else
  /// the default. Throws InputError if there is no legal launch or the default is known to fail.
  /// A variant counts only if the table has the code with which it was verified.
  [[nodiscard]] Answer answer(const Size& size, Sources sources = Sources::own) const;
  [[nodiscard]] Answer default_answer(const Size& size) const;
  /// The body of `GET /tune`.
  [[nodiscard]] AnswerDocument describe(const Answer& answer) const;
  [[nodiscard]] Json write_answer(const Answer& answer) const {
    return write_answer_document(describe(answer));
  }

  /// Why this answer is not a variant, for a caller that asked for one.
  [[nodiscard]] std::string why_unrewritten(const Answer& answer) const;

  [[nodiscard]] std::shared_ptr<const Result> find(const Size& size) const;
  /// Whether a result is not served, or may be an accident's, until it has been checked again.
  [[nodiscard]] bool is_held_back(const Result& result) const;
  /// Whether its size should be searched again: it is held back, or has a variant without code.
  [[nodiscard]] bool needs_check(const Result& result) const;
  [[nodiscard]] const Suspects& suspects() const { return suspects_; }
  [[nodiscard]] const VariantSources& variants() const { return variants_; }
  [[nodiscard]] std::size_t count() const { return sizes_.count(); }
  [[nodiscard]] const Kernel& kernel() const { return *kernel_; }
  [[nodiscard]] const Device& device() const { return device_; }
  /// A copy of them all, sorted by size.
  [[nodiscard]] std::vector<Result> results() const;

 private:
  using Shared = std::shared_ptr<const Result>;

  [[nodiscard]] Shared at(std::size_t number) const {
    return source_->at(number, sizes_.at(number));
  }
  [[nodiscard]] std::optional<Answer> offer(const Size& size, const Shared& result,
                                            const Finalist& finalist) const;
  [[nodiscard]] std::optional<Answer> nearest(const Size& size, Sources sources) const;
  [[nodiscard]] std::optional<Answer> carry_over(const Size& size, const Shared& result,
                                                 Sources sources) const;
  [[nodiscard]] bool offers_variants(const Result& result, Sources sources) const;
  [[nodiscard]] bool serves_exactly(const Result& result, const Finalist& finalist) const;
  [[nodiscard]] Shared nearest_with_finalists(const Size& size) const;
  [[nodiscard]] Config default_for(const Size& size, const Result* neighbour) const;
  void refuse_if_broken(const Result& result) const;

  std::shared_ptr<const Kernel> kernel_;
  Device device_;
  SizeIndex sizes_;
  Suspects suspects_;
  std::unique_ptr<const ResultSource> source_;
  VariantSources variants_;
};

}  // namespace ndtune
