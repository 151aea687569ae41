#include "tuner/exchange/t1_context.h"

#include <bit>

#include "tuner/base/error.h"
#include "tuner/model/launch.h"

namespace ndtune {
namespace {

/// Backtracking, with each constraint tested as soon as its last param has a value.
class ReferenceSearch {
 public:
  ReferenceSearch(const Manifest& manifest, std::int64_t group_size)
      : manifest_(manifest),
        limits_{group_size,
                {group_size, group_size, group_size},
                INT32_MAX,
                INT64_MAX / 256,
                INT64_MAX},
        config_(manifest.reference),
        bindings_(bind_variables(manifest, manifest.sizes.front(), config_.params)),
        due_(kMostVariables + 1) {
    for (const Expression& constraint : manifest.constraints) {
      for (Expression& part : constraint.conjuncts())
        due_[std::bit_width(part.uses())].push_back(std::move(part));
    }
  }

  std::optional<Config> run(std::string& why) {
    return extend(0, why) ? std::optional(config_) : std::nullopt;
  }

 private:
  bool extend(std::size_t i, std::string& why) {
    if (i == manifest_.params.size()) {
      fuel_ -= 10;
      return plan_launch(manifest_, limits_, manifest_.sizes.front(), config_, 0, &why).has_value();
    }
    const std::size_t slot = manifest_.param_slot(i);
    for (const std::int64_t value : manifest_.params[i].values) {
      if (--fuel_ < 0) return false;
      config_.params[i] = bindings_[slot] = value;
      const auto holds = [&](const Expression& part) { return part.holds(bindings_); };
      if (std::ranges::all_of(due_[slot + 1], holds) && extend(i + 1, why)) return true;
    }
    return false;
  }

  const Manifest& manifest_;
  DeviceLimits limits_;
  Config config_;
  Bindings bindings_;
  std::vector<std::vector<Expression>> due_;  ///< by the number of variables that they need
  std::int64_t fuel_ = 2'000'000;
};

}  // namespace

Config first_legal_config(const Manifest& manifest) {
  std::string why = "the conditions do not hold";
  // Nearly every device takes groups of 256.
  for (const std::int64_t group_size : {256, 1024, 8192}) {
    if (auto config = ReferenceSearch(manifest, group_size).run(why)) return std::move(*config);
  }
  fail("no legal configuration was found ({}); give each parameter a \"Default\" that makes one",
       why);
}

}  // namespace ndtune
