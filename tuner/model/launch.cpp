#include "tuner/model/launch.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "tuner/base/error.h"
#include "tuner/model/groups.h"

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

  /// Kernels keep indices in an int or a uint, and one that wraps around passes their guard. An
  /// index runs over the items, or over a size that the items share out.
  [[nodiscard]] bool wraps(const Expression& global, std::int64_t items,
                           std::int64_t padded) const {
    const auto crosses = [&](std::int64_t extent) {
      const std::int64_t per_item = (extent - 1) / items + 1;
      return std::ranges::any_of(std::array{31, 32}, [&](int bits) {
        return extent <= std::int64_t{1} << bits && padded > (std::int64_t{1} << bits) / per_item;
      });
    };
    for (std::size_t i = 0; i < manifest_.size_variables.size(); ++i) {
      if ((global.uses() >> i & 1) != 0 && plan_.bindings[i] > items && crosses(plan_.bindings[i]))
        return true;
    }
    return crosses(items);
  }

  bool add_launch(const Stage& stage, const std::optional<Extent>& local, const Variant& variant,
                  std::int64_t& groups) {
    Launch launch{.dimensions = stage.global.size(), .local = local};
    if ((local && !fits_device(*local)) || !evaluate(stage.global, launch.global)) return false;
    launch.work = launch.global;
    // Generated code keeps ids in an int, and guards the items that pad a launch.
    const bool generated = variant.source != kOwnSource;
    const std::int64_t longest = generated                   ? INT32_MAX
                                 : limits_.address_bits < 64 ? UINT32_MAX
                                                             : INT64_MAX / 2;
    groups = 1;
    for (std::size_t d = 0; d < launch.dimensions; ++d) {
      std::int64_t& global = launch.global[d];
      const std::int64_t length = local ? (*local)[d] : 1;
      const std::int64_t step = length * variant.items[d];
      if (global % step != 0 && !stage.guarded && !generated) {
        return refuse("the local size {} does not divide the global size {}", step, global);
      }
      const std::int64_t along = (global - 1) / step + 1;
      if (along > longest / step || __builtin_mul_overflow(groups, along, &groups) ||
          (local && groups > kMostGroups)) {
        return refuse("the global size {} is too large", fmt::join(launch.global, "x"));
      }
      if (along * step != global && wraps(stage.global[d], global, along * step))
        return refuse("padding {} items to {} would overflow a 32-bit index", global, along * step);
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
    if (!local && manifest_.group_matters())
      return refuse("its result can depend on its group, so the driver may not choose that");
    if (!config.is_own_source() && (!local || manifest_.stages.size() > 1))
      return refuse("a rewritten source needs one stage and a known local size");
    if (local) std::ranges::copy(*local, &plan_.bindings[manifest_.local_slot(0)]);
    return add_launch(stage, local, config.variant, plan_.bindings[manifest_.groups_slot()]);
  }

  bool later_stages() {
    for (std::size_t i = 1; i < manifest_.stages.size(); ++i) {
      const Stage& stage = manifest_.stages[i];
      std::optional<Extent> local;
      if (!stage.local.empty()) {
        if (!evaluate(stage.local, local.emplace())) return false;
      } else if (manifest_.takes_searched_local(stage)) {
        local = plan_.launches.front().local;
      } else if (manifest_.groups.matters_in(i)) {
        if (!evaluate(stage.global, local.emplace())) return false;
        const Extent common = common_group(stage.global.size());
        for (std::size_t d = 0; d < 3; ++d)
          (*local)[d] = stage.guarded ? common[d] : std::gcd(common[d], (*local)[d]);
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

  bool fits_type(const NamedArg& arg, const Number& number) {
    const auto* expression = std::get_if<Expression>(&number);
    if (expression == nullptr) return true;
    const auto value = expression->evaluate(plan_.bindings);
    return (value && arg.type.holds(*value)) ||
           refuse("\"{}\" does not fit {}, the type of {}", expression->text(), arg.type.name(),
                  arg.name);
  }

  bool fit_type(const NamedArg& arg, std::span<const Number> numbers) {
    return std::ranges::all_of(numbers, [&](const Number& n) { return fits_type(arg, n); });
  }

  /// Works out the count of the latest argument, which must fit in `limit` bytes.
  bool count(const NamedArg& arg, const Expression& elements, std::int64_t limit,
             const char* memory) {
    std::int64_t& counted = plan_.counts.back();
    return positive(elements, counted) &&
           (counted <= limit / arg.type.bytes() ||
            refuse("{} has {} elements, which is over the device's {} bytes {}", arg.name, counted,
                   limit, memory));
  }

  bool argument(const ScalarArg& arg) { return fit_type(arg, arg.value); }
  bool argument(const LocalArg& arg) {
    return count(arg, arg.count, limits_.local_bytes, "of local memory");
  }
  bool argument(const BufferArg& arg) {
    if ((arg.fill.kind == Fill::Kind::range && !fit_type(arg, arg.fill.range)) ||
        !count(arg, arg.count, limits_.buffer_bytes, "per buffer"))
      return false;
    plan_.buffer_bytes += plan_.counts.back() * arg.type.bytes();
    return true;
  }

  bool arguments() {
    plan_.counts.reserve(manifest_.args.size());
    return std::ranges::all_of(manifest_.args, [&](const Arg& arg) {
      plan_.counts.push_back(0);
      return std::visit([&](const auto& kind) { return argument(kind); }, arg);
    });
  }

  bool local_memory(std::int64_t own_bytes) {
    for (const Stage& stage : manifest_.stages) {
      std::int64_t bytes = own_bytes;
      for (const std::size_t i : stage.args) {
        if (const auto* arg = std::get_if<LocalArg>(&manifest_.args[i]))
          bytes += plan_.counts[i] * arg->type.bytes();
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
  if (config.is_own_source() || stage.guarded) return ends;
  Bindings bindings = bind_variables(manifest, size, config.params);
  Extent local = config.local.value_or(Extent{1, 1, 1});
  for (std::size_t d = 0; d < stage.local.size(); ++d)
    local[d] = stage.local[d].evaluate(bindings).value_or(1);
  std::ranges::copy(local, &bindings[manifest.local_slot(0)]);
  for (std::size_t d = 0; d < stage.global.size(); ++d) {
    const std::int64_t global = stage.global[d].evaluate(bindings).value_or(0);
    if (global % (std::max<std::int64_t>(local[d], 1) * config.variant.items[d]) != 0)
      ends[d] = global;
  }
  return ends;
}

}  // namespace ndtune
