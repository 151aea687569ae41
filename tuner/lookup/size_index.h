#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "tuner/model/manifest.h"

namespace ndtune {

/// Distinct sizes, numbered and arranged as a k-d tree, so that neither an equal one nor the
/// nearest takes a look at all of them. Immutable, so safe to share.
class SizeIndex {
 public:
  /// `values` holds the sizes one after another, each of `variables` values.
  SizeIndex(std::size_t variables, const std::vector<std::int64_t>& values);

  [[nodiscard]] std::size_t count() const { return values_.size() / variables_; }
  [[nodiscard]] std::span<const std::int64_t> at(std::size_t number) const {
    return std::span(values_).subspan(number * variables_, variables_);
  }
  [[nodiscard]] std::optional<std::size_t> find(const Size& size) const;
  /// Calls `visit` with each number in the order of `size_distance`, the lesser size first among
  /// equals, until it returns false.
  void walk_from(const Size& size, const std::function<bool(std::size_t)>& visit) const;

 private:
  std::size_t variables_;
  std::vector<std::int64_t> values_;  ///< each subtree is a range, with its root in the middle
};

/// How far apart two sizes are: the sum, over variables, of the absolute logarithm of their ratio.
double size_distance(const Size& a, const Size& b);

}  // namespace ndtune
