#include "tuner/spec/launch.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "tuner/spec/error.h"
#include "tuner/spec/settings.h"

namespace ndtune {
namespace {

/// Each step returns false at the first rule that the launch breaks.
class Planner {
 public:
  Planner(const Manifest& manifest, const DeviceLimits& limits, std::string* why)
      : manifest_(manifest), limits_(limits), why_(why) {}

  std::optional<Plan> run(const Size& size, const Config& config, std::int64_t own_local_bytes) {
    plan_.bindings = bind_variables(manifest_, size, config.params);
    const bool legal = first_stage(config) && constraints() && later_stages() && arguments() &&
                       local_memory(own_local_bytes);
    return legal ? std::optional(std::move(plan_)) : std::nullopt;
  }

 private:
  // NVIDIA counts groups in 31 bits, and PoCL in 32.
  static constexpr std::int64_t kMostGroups = INT32_MAX;

  template <typename... Args>
  bool refuse(fmt::format_string<Args...> format, Args&&... args) {
    if (why_ != nullptr) *why_ = fmt::format(format, std::forward<Args>(args)...);
    return false;
  }

  bool positive(const Expression& expression, std::int64_t& value) {
    const auto result = expression.evaluate(plan_.bindings);
    if (!result) return refuse("\"{}\" overflows or divides by zero", expression.text());
    value = *result;
    return value > 0 || refuse("\"{}\" is {}, and must be at least 1", expression.text(), value);
  }

  bool evaluate(const std::vector<Expression>& expressions, Extent& extent) {
    extent = {1, 1, 1};
    for (std::size_t d = 0; d < expressions.size(); ++d) {
      if (!positive(expressions[d], extent[d])) return false;
    }
    return true;
  }

  bool fits_device(const Extent& local) {
    std::int64_t items = 1;
    for (std::size_t d = 0; d < 3; ++d) {
      if (local[d] < 1 || local[d] > limits_.local_size[d] ||
          __builtin_mul_overflow(items, local[d], &items) || items > limits_.group_size) {
        return refuse("the local size {} is beyond the device's limits of {} and {} items",
                      fmt::join(local, "x"), fmt::join(limits_.local_size, "x"),
                      limits_.group_size);
      }
    }
    return true;
  }

  bool add_launch(const Stage& stage, const std::optional<Extent>& local,
                  const std::optional<Rewrite>& rewrite, std::int64_t& groups) {
    Launch launch{.dimensions = stage.global.size(), .local = local};
    if ((local && !fits_device(*local)) || !evaluate(stage.global, launch.global)) return false;
    // Kernels keep ids in an int, where padding must not wrap around and pass their guard.
    const std::int64_t longest = rewrite                     ? INT32_MAX
                                 : limits_.address_bits < 64 ? UINT32_MAX
                                                             : INT64_MAX / 2;
    groups = 1;
    for (std::size_t d = 0; d < launch.dimensions; ++d) {
      std::int64_t& global = launch.global[d];
      const std::int64_t length = local ? (*local)[d] : 1;
      const std::int64_t step = length * (rewrite ? rewrite->items[d] : 1);
      if (global % step != 0 && !stage.guarded && !rewrite) {
        return refuse("the local size {} does not divide the global size {}", step, global);
      }
      const std::int64_t along = (global - 1) / step + 1;
      if (along > longest / step || __builtin_mul_overflow(groups, along, &groups) ||
          (local && groups > kMostGroups)) {
        return refuse("the global size {} is too large", fmt::join(launch.global, "x"));
      }
      global = along * length;
    }
    plan_.launches.push_back(launch);
    return true;
  }

  bool first_stage(const Config& config) {
    const Stage& stage = manifest_.stages.front();
    std::optional<Extent> local = config.local;
    if (!stage.local.empty() && !evaluate(stage.local, local.emplace())) return false;
    if (!local && manifest_.needs_local) return refuse("the manifest needs a known local size");
    if (config.rewrite && (!local || manifest_.stages.size() > 1))
      return refuse("a rewritten source needs one stage and a known local size");
    if (local) std::ranges::copy(*local, &plan_.bindings[manifest_.local_slot(0)]);
    return add_launch(stage, local, config.rewrite, plan_.bindings[manifest_.groups_slot()]);
  }

  bool later_stages() {
    for (std::size_t i = 1; i < manifest_.stages.size(); ++i) {
      const Stage& stage = manifest_.stages[i];
      std::optional<Extent> local;
      if (!stage.local.empty()) {
        if (!evaluate(stage.local, local.emplace())) return false;
      } else if (manifest_.searches_local() && stage.global.size() == manifest_.dimensions()) {
        local = plan_.launches.front().local;
      }
      if (std::int64_t groups = 0; !add_launch(stage, local, {}, groups)) return false;
    }
    return true;
  }

  bool constraints() {
    return std::ranges::all_of(manifest_.constraints, [&](const Expression& constraint) {
      return constraint.holds(plan_.bindings) ||
             refuse("the constraint \"{}\" does not hold", constraint.text());
    });
  }

  bool fits_type(const Arg& arg, const Number& number) {
    const auto* expression = std::get_if<Expression>(&number);
    if (expression == nullptr) return true;
    const auto value = expression->evaluate(plan_.bindings);
    return (value && arg.type.holds(*value)) ||
           refuse("\"{}\" does not fit {}, the type of {}", expression->text(), arg.type.name(),
                  arg.name);
  }

  bool arguments() {
    plan_.counts.reserve(manifest_.args.size());
    for (const Arg& arg : manifest_.args) {
      std::int64_t& count = plan_.counts.emplace_back(0);
      const auto fits = [&](const Number& number) { return fits_type(arg, number); };
      if (!std::ranges::all_of(arg.value, fits)) return false;
      if (arg.fill.kind == Fill::Kind::range && !std::ranges::all_of(arg.fill.range, fits))
        return false;
      if (arg.kind == Arg::Kind::scalar) continue;
      if (!positive(arg.count, count)) return false;
      const bool local = arg.kind == Arg::Kind::local;
      const std::int64_t limit = local ? limits_.local_bytes : limits_.buffer_bytes;
      if (count > limit / arg.type.bytes()) {
        return refuse("{} has {} elements, which is over the device's {} bytes {}", arg.name, count,
                      limit, local ? "of local memory" : "per buffer");
      }
      if (!local) plan_.buffer_bytes += count * arg.type.bytes();
    }
    return true;
  }

  bool local_memory(std::int64_t own_bytes) {
    for (const Stage& stage : manifest_.stages) {
      std::int64_t bytes = own_bytes;
      for (const std::size_t i : stage.args) {
        const Arg& arg = manifest_.args[i];
        if (arg.kind == Arg::Kind::local) bytes += plan_.counts[i] * arg.type.bytes();
      }
      if (bytes > limits_.local_bytes) {
        return refuse("{} needs {} bytes of local memory and the device has {}", stage.entry, bytes,
                      limits_.local_bytes);
      }
    }
    return true;
  }

  const Manifest& manifest_;
  const DeviceLimits& limits_;
  std::string* why_;
  Plan plan_;
};

/// What people guess, by dimensions: 64 items, in powers of two, wide along x.
constexpr std::array<Extent, 3> kGuess{{{64, 1, 1}, {16, 4, 1}, {16, 2, 2}}};

/// How far a local size is from that guess.
double oddness(const Extent& local, std::size_t dimensions) {
  const auto log2 = [](std::int64_t value) { return std::log2(static_cast<double>(value)); };
  double score = 2 * std::abs(log2(local[0] * local[1] * local[2]) - 6);
  for (std::size_t d = 0; d < 3; ++d) {
    score += std::abs(log2(local[d]) - log2(kGuess[dimensions - 1][d])) / 4;
    if (!std::has_single_bit(static_cast<std::uint64_t>(local[d]))) score += 32;
  }
  return score;
}

}  // namespace

Bindings bind_variables(const Manifest& manifest, const Size& size,
                        const std::vector<std::int64_t>& params) {
  Bindings bindings;
  bindings.fill(1);
  std::ranges::copy(size, bindings.begin());
  std::ranges::copy(params, &bindings[manifest.param_slot(0)]);
  return bindings;
}

std::optional<Plan> plan_launch(const Manifest& manifest, const DeviceLimits& limits,
                                const Size& size, const Config& config,
                                std::int64_t own_local_bytes, std::string* why) {
  return Planner(manifest, limits, why).run(size, config, own_local_bytes);
}

Extent guarded_ends(const Manifest& manifest, const Size& size, const Config& config) {
  const Stage& stage = manifest.stages.front();
  Extent ends{};
  if (!config.rewrite || stage.guarded) return ends;
  Bindings bindings = bind_variables(manifest, size, config.params);
  Extent local = config.local.value_or(Extent{1, 1, 1});
  for (std::size_t d = 0; d < stage.local.size(); ++d)
    local[d] = stage.local[d].evaluate(bindings).value_or(1);
  std::ranges::copy(local, &bindings[manifest.local_slot(0)]);
  for (std::size_t d = 0; d < stage.global.size(); ++d) {
    const std::int64_t global = stage.global[d].evaluate(bindings).value_or(0);
    if (global % (std::max<std::int64_t>(local[d], 1) * config.rewrite->items[d]) != 0)
      ends[d] = global;
  }
  return ends;
}

std::optional<Config> default_config(const Manifest& manifest, const DeviceLimits& limits,
                                     const Size& size, std::string* why) {
  Config config = manifest.reference;
  if (plan_launch(manifest, limits, size, config, 0, why)) return config;
  if (!manifest.searches_local() || (!config.local && !manifest.needs_local)) return std::nullopt;

  // A constraint on sizes and params alone rules out every local size at once.
  const Bindings bindings = bind_variables(manifest, size, config.params);
  for (const Expression& constraint : manifest.constraints) {
    if ((constraint.uses() & Manifest::from_slot(manifest.local_slot(0))) == 0 &&
        !constraint.holds(bindings)) {
      if (why != nullptr)
        *why = fmt::format("the constraint \"{}\" does not hold", constraint.text());
      return std::nullopt;
    }
  }

  const std::size_t dimensions = manifest.dimensions();
  config.local = kGuess[dimensions - 1];
  if (plan_launch(manifest, limits, size, config, 0, why)) return config;

  std::optional<Config> best;
  double least = HUGE_VAL;
  for (const bool powers_of_two : {true, false}) {
    for_each_local_size(limits, dimensions, [&](const Extent& local) {
      const auto items = static_cast<std::uint64_t>(local[0] * local[1] * local[2]);
      if (std::has_single_bit(items) != powers_of_two) return;
      config.local = local;
      if (plan_launch(manifest, limits, size, config) && oddness(local, dimensions) < least) {
        least = oddness(local, dimensions);
        best = config;
      }
    });
    if (best) break;
  }
  return best;
}

Config require_default(const Manifest& manifest, const Device& device, const Size& size) {
  std::string why;
  if (auto config = default_config(manifest, device.limits, size, &why)) return std::move(*config);
  fail(Fault::unusable,
       "{} has no legal default launch at {} on {}: {}; use another size, or change the "
       "manifest's \"reference\" or first param values",
       manifest.name, format_size(size, manifest), device.id, why);
}

}  // namespace ndtune
