#include "tuner/pipeline/verifier.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/model/settings.h"
#include "tuner/search/awkward_sizes.h"
#include "tuner/search/small_sizes.h"

namespace ndtune {
namespace {

using Kind = DataSet::Kind;

/// Sizes whose buffers take less than this get every data set.
constexpr std::int64_t kSmallBytes = std::int64_t{1} << 20;
/// With this many, a launch that drops a third of its input is missed once in a few hundred times.
constexpr std::uint32_t kManySeeds = 6;
/// What the launches at large sizes may take of the budget, where they are optional.
constexpr double kShareOfBudget = 0.02;
/// A size whose buffers take at most one such part of the tuned size's is always tried.
constexpr std::int64_t kCheapSizeParts = 8;
/// How many data sets with one outstanding value are tried.
constexpr std::uint32_t kSpikes = 4;

}  // namespace

std::optional<Trial> find_race(Executor& executor, const Config& config) {
  Trial mirrored = executor.check(config, Order::mirrored);
  // A mirrored program that cannot be built, launched or waited for proves nothing either way.
  if (mirrored.outcome != Outcome::wrong && mirrored.outcome != Outcome::crashed)
    return std::nullopt;
  if (mirrored.cause != Cause::free_order)
    mirrored.detail = "with its items run in another order, " + mirrored.detail;
  return mirrored;
}

/// Regrouping the items of a kernel that is blind to its group can only change the padding. A
/// variant only regroups them, and its params are examined in the own source.
bool Verifier::may_compute_otherwise(const Config& config) const {
  const Config& reference = evaluator_.reference();
  return config.is_own_source() && config != reference &&
         (config.params != reference.params || evaluator_.manifest().groups.any());
}

bool Verifier::has_inputs_for(Kind kind) const {
  return std::ranges::any_of(
      args_of<BufferArg>(evaluator_.manifest().args), [&](const BufferArg* arg) {
        if (!arg->fill.is_drawn()) return false;
        if (kind == Kind::whole) return arg->type.is_real();
        return kind != Kind::wide || (arg->fill.kind == Fill::Kind::random &&
                                      !arg->type.is_real() && arg->type.scalar_bytes > 2);
      });
}

void Verifier::prepare() {
  const Manifest& manifest = evaluator_.manifest();
  for (const Kind kind : {Kind::whole, Kind::wide}) {
    if (has_inputs_for(kind) && (manifest.groups.any() || !manifest.params.empty()))
      evaluator_.executor().start_simulation(evaluator_.request().size, evaluator_.reference(),
                                             {kind});
  }
}

std::vector<DataSet> Verifier::data_sets(std::initializer_list<Kind> kinds, std::uint32_t seeds) {
  std::vector<DataSet> sets;
  for (const Kind kind : kinds) {
    if (!has_inputs_for(kind)) continue;
    // These leave the range that the manifest promises, and a kernel may index or loop by them.
    if (kind == Kind::whole || kind == Kind::wide) {
      const Simulation simulation = evaluator_.simulate(evaluator_.reference(), {kind});
      if (!simulation.ran || simulation.fault || simulation.fault_elsewhere) continue;
    }
    const std::uint32_t count = kind == Kind::spike ? kSpikes : kind == Kind::whole ? 1 : seeds;
    for (std::uint32_t number = 0; number < count; ++number) sets.push_back({kind, number});
  }
  return sets;
}

std::vector<DataSet> Verifier::all_data_sets(std::uint32_t seeds) {
  return data_sets({Kind::whole, Kind::spike, Kind::wide, Kind::reseeded}, seeds);
}

/// A data set that the reference cannot take is passed over.
Verifier::Problem Verifier::compare(const Config& config, const Size& size, const Config& baseline,
                                    const std::vector<DataSet>& data_sets, std::size_t* compared) {
  for (const DataSet& data : data_sets) {
    if (!evaluator_.establish(size, baseline, data).ok()) {
      if (data.kind == Kind::listed) return describe_data_set(data) + "the reference failed";
      continue;
    }
    if (const Trial trial = evaluator_.executor().check(config, Order::natural); !trial.ok())
      return describe_data_set(data) + trial.detail;
    if (compared != nullptr) ++*compared;
  }
  return std::nullopt;
}

void Verifier::suspect(const Config& config, const std::string& problem, Evidence& evidence) const {
  evidence.suspect = true;
  evidence.warning =
      fmt::format("{} is not served at other sizes, because {}", evaluator_.name(config), problem);
}

void Verifier::blame_reference(const Size& size, const std::string& problem) {
  if (std::ranges::count(reference_fails_at_, size) == 0) reference_fails_at_.push_back(size);
  if (!reference_warning_.empty()) return;
  reference_warning_ = fmt::format(
      "other sizes get the default, because the reference fails {}. If the kernel is not meant for "
      "that size, say so in \"constraints\"",
      problem);
}

Verifier::Problem Verifier::simulate(const Config& config, Evidence& evidence) {
  const Manifest& manifest = evaluator_.manifest();
  const Simulation usual = evaluator_.simulate(evaluator_.reference());
  if (usual.fault_elsewhere) blame_reference(usual.other_size, usual.fault_elsewhere->detail);
  if (config == evaluator_.reference()) return std::nullopt;

  const Simulation seen = evaluator_.simulate(config);
  if (seen.fault) return seen.fault->detail;
  if (seen.doubt && !usual.doubt) return seen.doubt->detail;
  if (seen.fault_elsewhere && seen.unsettled && !usual.unsettled)
    return seen.fault_elsewhere->detail;
  evidence.unproven = usual.ran && !seen.ran && manifest.groups.fixed_arrays &&
                      config.local != evaluator_.reference().local;
  if (evidence.unproven) return "its use of local memory could not be simulated in time";
  if (seen.fault_elsewhere) suspect(config, seen.fault_elsewhere->detail, evidence);
  return std::nullopt;
}

Verifier::Problem Verifier::try_other_sizes(const Config& config, Evidence& evidence) {
  const Manifest& manifest = evaluator_.manifest();
  const DeviceLimits& limits = evaluator_.device().limits;
  const Size& tuned = evaluator_.request().size;
  const Config& reference = evaluator_.reference();
  const bool varies = may_compute_otherwise(config);
  if (varies) {
    // What goes wrong at a size with the same remainders goes wrong at the tuned one.
    const Size small = small_size(manifest, limits, tuned, {config, reference});
    const bool quick = small != tuned || evaluator_.can_afford(kShareOfBudget / kManySeeds);
    if (Problem problem = compare(config, small, reference, all_data_sets(quick ? kManySeeds : 1)))
      return small == tuned ? problem
                            : fmt::format("at {}, {}", format_size(small, manifest), *problem);
  }
  if (evidence.suspect || !reference_warning_.empty()) return std::nullopt;

  const std::int64_t tuned_bytes =
      plan_launch(manifest, limits, tuned, reference).value_or(Plan{}).buffer_bytes;
  for (const auto& [size, baseline] : awkward_sizes(manifest, limits, tuned, config, reference)) {
    const std::int64_t bytes =
        plan_launch(manifest, limits, size, baseline).value_or(Plan{}).buffer_bytes;
    if (bytes > tuned_bytes / kCheapSizeParts && evidence.portable &&
        !evaluator_.can_afford(kShareOfBudget))
      continue;
    const std::string where = "at " + format_size(size, manifest);
    const Trial usual = evaluator_.establish(size, baseline);
    if (usual.outcome == Outcome::refused || usual.outcome == Outcome::timeout)
      continue;  // nothing to compare with at this size
    evidence.portable = false;
    if (!usual.ok()) {
      blame_reference(size, fmt::format("{}: {}", where, usual.detail));
      break;
    }
    const Trial trial =
        config == baseline ? usual : evaluator_.executor().check(config, Order::natural);
    Problem problem = trial.ok() ? std::nullopt : Problem(trial.detail);
    if (!problem && varies && bytes <= kSmallBytes)
      problem =
          compare(config, size, baseline, data_sets({Kind::whole, Kind::spike, Kind::wide}, 1));
    if (problem) {
      suspect(config, fmt::format("{}: {}", where, *problem), evidence);
      break;
    }
    evidence.portable = true;
  }
  return std::nullopt;
}

/// One that is wrong at some size could be slightly wrong here, so no tolerance may excuse it.
Verifier::Problem Verifier::prove_at_tuned_size(const Config& config, Evidence& evidence) {
  const Size& tuned = evaluator_.request().size;
  const Config& reference = evaluator_.reference();
  const bool varies = may_compute_otherwise(config);
  const bool doubted = evidence.suspect || evaluator_.request().suspects.includes(config);
  std::size_t exact = 0;
  if (varies && (doubted || evaluator_.can_afford(kShareOfBudget))) {
    if (Problem problem = compare(config, tuned, reference, data_sets({Kind::whole}, 1), &exact))
      return problem;
    const std::vector<DataSet> others =
        doubted ? data_sets({Kind::spike, Kind::wide, Kind::reseeded}, 2)
                : data_sets({Kind::wide}, 1);
    if (Problem problem = compare(config, tuned, reference, others)) return problem;
  }
  if (doubted && exact == 0) {
    if (Problem problem = compare(config, tuned, reference, {{.exact = true}}, &exact); exact == 0)
      return fmt::format("it fails at other sizes, and here, {}", problem.value_or("has no proof"));
  }
  evidence.strict = exact > 0;
  return std::nullopt;
}

bool Verifier::params_are_right(const std::vector<std::int64_t>& params) {
  const auto vouches = [&](const auto& entry) {
    return entry.first.is_own_source() && entry.first.params == params && entry.second.right;
  };
  if (params == evaluator_.reference().params || std::ranges::any_of(examined_, vouches))
    return true;
  for (const Trial* trial : evaluator_.fastest(kOwnSource)) {
    if (trial->config.params == params) return examine(trial->config).right;
  }
  return false;
}

Verifier::Problem Verifier::find_problem(const Config& config, Evidence& evidence) {
  const Size& tuned = evaluator_.request().size;
  const bool is_reference = config == evaluator_.reference();
  evaluator_.executor().start_simulation(tuned, config, {});
  if (!config.is_own_source() && !params_are_right(config.params))
    return "with its params, the kernel's own source is wrong";
  if (!is_reference && config.is_own_source()) {
    evaluator_.return_to_tuned_size();
    if (const auto race = find_race(evaluator_.executor(), config))
      return "the output depends on scheduling: " + race->detail;
  }
  if (Problem problem = simulate(config, evidence)) return problem;
  if (!is_reference) {
    if (Problem problem =
            compare(config, tuned, evaluator_.reference(), evaluator_.listed_data_sets()))
      return problem;
  }
  if (Problem problem = try_other_sizes(config, evidence)) return problem;
  evidence.strict = is_reference;
  return is_reference ? std::nullopt : prove_at_tuned_size(config, evidence);
}

const Evidence& Verifier::examine(const Config& config) {
  if (const auto known = examined_.find(config); known != examined_.end()) return known->second;
  Evidence evidence;
  if (const Problem problem = find_problem(config, evidence)) {
    const Outcome outcome = evidence.unproven ? Outcome::timeout : Outcome::wrong;
    evidence = {.right = false, .suspect = !evidence.unproven};
    // Where the group cannot matter, the fault lies with the params.
    const bool by_params = may_compute_otherwise(config) && !evaluator_.manifest().groups.any();
    for (const auto& [other, trial] : evaluator_.trials()) {
      if (other == config || (by_params && other.params == config.params && trial.ok()))
        evaluator_.note({.config = other, .outcome = outcome, .detail = *problem});
    }
  }
  return examined_[config] = evidence;
}

}  // namespace ndtune
