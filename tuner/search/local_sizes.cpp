#include "tuner/search/local_sizes.h"

#include <algorithm>
#include <bit>
#include <set>

#include "tuner/model/groups.h"

namespace ndtune {
namespace {

constexpr std::size_t kFew = 256;

std::set<std::int64_t> named_numbers(const Manifest& manifest) {
  std::set<std::int64_t> numbers{1};
  for (const Expression& constraint : manifest.constraints) {
    if ((constraint.uses() & Manifest::from_slot(manifest.local_slot(0))) == 0) continue;
    std::ranges::copy(constraint.constants(), std::inserter(numbers, numbers.end()));
    for (std::size_t i = 0; i < manifest.params.size(); ++i) {
      if ((constraint.uses() >> manifest.param_slot(i) & 1) == 0) continue;
      numbers.insert(manifest.params[i].values.begin(), manifest.params[i].values.end());
    }
  }
  return numbers;
}

}  // namespace

std::vector<Extent> local_sizes(const Manifest& manifest, const DeviceLimits& limits,
                                const Size& size, bool all) {
  const Stage& stage = manifest.stages.front();
  const std::size_t x = manifest.local_slot(0);
  const VariableSet fixed = ~Manifest::from_slot(manifest.param_slot(0));
  Bindings bindings = bind_variables(manifest, size, manifest.reference.params);

  std::vector<Expression> rules;
  for (const Expression& constraint : manifest.constraints) {
    std::ranges::copy_if(
        constraint.conjuncts(), std::back_inserter(rules),
        [&](const Expression& e) { return (e.uses() & ~(fixed | VariableSet{7} << x)) == 0; });
  }
  // 0 stands for a global size that follows the local one.
  Extent global{1, 1, 1};
  std::array<bool, 3> must_divide{};
  for (std::size_t d = 0; d < stage.global.size(); ++d) {
    const bool follows = (stage.global[d].uses() & Manifest::from_slot(x)) != 0;
    global[d] =
        follows ? 0 : std::max<std::int64_t>(stage.global[d].evaluate(bindings).value_or(0), 0);
    must_divide[d] = !stage.guarded && !manifest.varies(stage.global[d]);
  }

  std::vector<Extent> legal;
  for_each_local_size(limits, stage.global.size(), [&](const Extent& local) {
    for (std::size_t d = 0; d < 3; ++d) {
      if (must_divide[d] && global[d] % local[d] != 0) return;
      bindings[x + d] = local[d];
    }
    if (std::ranges::all_of(rules, [&](const Expression& e) { return e.holds(bindings); }))
      legal.push_back(local);
  });
  // Whether an odd length is singled out can depend on the params.
  const bool by_params = std::ranges::any_of(manifest.constraints, [&](const Expression& e) {
    return (e.uses() >> x & 7) != 0 && (e.uses() & ~fixed & ~Manifest::from_slot(x)) != 0;
  });
  if (manifest.group_matters() && !by_params) {
    std::erase_if(legal, [&](const Extent& local) {
      return !is_usual_group(manifest, size, {manifest.reference.params, local});
    });
  }
  if (all || legal.size() <= kFew) return legal;

  const std::set<std::int64_t> named = named_numbers(manifest);
  const auto natural = [&](std::size_t d, std::int64_t length) {
    if (named.contains(length)) return true;
    // A group much longer than the work would be mostly idle.
    if (global[d] > 0 && length >= 2 * std::max<std::int64_t>(global[d], d == 0 ? 32 : 1))
      return false;
    const auto bits = static_cast<std::uint64_t>(length);
    return bits >> std::countr_zero(bits) <= 3 || (d == 0 && length % 32 == 0 && length <= 1024) ||
           (global[d] > 0 && global[d] % length == 0);
  };
  std::erase_if(legal, [&](const Extent& l) {
    return !natural(0, l[0]) || !natural(1, l[1]) || !natural(2, l[2]);
  });
  return legal;
}

}  // namespace ndtune
