#include "tuner/lookup/size_index.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

namespace ndtune {
namespace {

/// A size variable may be zero, which has no ratio to any other value.
constexpr double kZeroCountsAs = 0.5;

using Values = std::span<const std::int64_t>;

double ratio_of(std::int64_t a, std::int64_t b) {
  const auto [low, high] = std::minmax(a, b);
  return std::max(static_cast<double>(high), kZeroCountsAs) /
         std::max(static_cast<double>(low), kZeroCountsAs);
}

/// Orders sizes as their distance does, without a logarithm for each.
double ratio_of(Values a, Values b) {
  double ratio = 1;
  for (std::size_t d = 0; d < a.size(); ++d) ratio *= ratio_of(a[d], b[d]);
  return ratio;
}

/// By the variable that the tree splits on at this depth, and then by all of them.
std::strong_ordering compare(Values a, Values b, std::size_t depth) {
  const std::size_t d = depth % a.size();
  return a[d] != b[d]
             ? a[d] <=> b[d]
             : std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end());
}

void arrange(std::span<Values> sizes, std::size_t depth) {
  if (sizes.size() < 2) return;
  const std::size_t middle = sizes.size() / 2;
  std::ranges::nth_element(sizes, sizes.begin() + static_cast<std::ptrdiff_t>(middle),
                           [&](Values a, Values b) { return std::is_lt(compare(a, b, depth)); });
  arrange(sizes.first(middle), depth + 1);
  arrange(sizes.subspan(middle + 1), depth + 1);
}

}  // namespace

double size_distance(const Size& a, const Size& b) { return std::log(ratio_of(a, b)); }

SizeIndex::SizeIndex(std::size_t variables, const std::vector<std::int64_t>& values)
    : variables_(variables) {
  std::vector<Values> sizes;
  sizes.reserve(values.size() / variables);
  for (std::size_t at = 0; at < values.size(); at += variables)
    sizes.emplace_back(&values[at], variables);
  arrange(sizes, 0);
  values_.reserve(values.size());
  for (const Values size : sizes) values_.insert(values_.end(), size.begin(), size.end());
}

std::optional<std::size_t> SizeIndex::find(const Size& size) const {
  for (std::size_t first = 0, end = count(), depth = 0; first < end; ++depth) {
    const std::size_t middle = std::midpoint(first, end);
    const auto order = compare(size, at(middle), depth);
    if (std::is_eq(order)) return middle;
    if (std::is_lt(order)) end = middle;
    if (std::is_gt(order)) first = middle + 1;
  }
  return std::nullopt;
}

void SizeIndex::walk_from(const Size& size, const std::function<bool(std::size_t)>& visit) const {
  // A subtree with the least ratio that it could hold, or one size with its own.
  struct Step {
    double ratio;
    std::size_t first, end, depth;
    bool is_size;
  };
  const auto later = [&](const Step& a, const Step& b) {
    if (a.ratio != b.ratio) return a.ratio > b.ratio;
    if (!a.is_size || !b.is_size) return a.is_size && !b.is_size;
    return std::is_gt(compare(at(a.first), at(b.first), 0));
  };
  std::vector<Step> room;
  room.reserve(64);
  std::priority_queue steps(later, std::move(room));
  for (steps.push({1, 0, count(), 0, false}); !steps.empty();) {
    Step step = steps.top();
    steps.pop();
    if (step.is_size && !visit(step.first)) return;
    // Down the near side, leaving each root and far side for later.
    for (; !step.is_size && step.first < step.end; ++step.depth) {
      const std::size_t middle = std::midpoint(step.first, step.end);
      const std::size_t d = step.depth % variables_;
      steps.push({ratio_of(size, at(middle)), middle, middle, 0, true});
      Step far{std::max(step.ratio, ratio_of(size[d], at(middle)[d])), step.first, step.end,
               step.depth + 1, false};
      if (size[d] < at(middle)[d]) {
        far.first = middle + 1;
        step.end = middle;
      } else {
        far.end = middle;
        step.first = middle + 1;
      }
      if (far.first < far.end) steps.push(far);
    }
  }
}

}  // namespace ndtune
