#include "tuner/pipeline/reference.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/model/groups.h"
#include "tuner/pipeline/launch_limit.h"

namespace ndtune {
namespace {

constexpr std::size_t kMostParamSettings = 64;
constexpr std::size_t kMostBuildFailures = 12;
constexpr std::size_t kMostGroups = 16;
/// How many more groups are simulated for a clean one, once there is one with only a doubt.
constexpr std::size_t kMostAfterDoubt = 4;
/// A smaller group hides most faults, and is not what anyone writes for.
constexpr std::int64_t kSmallestGroup = 16;

class Chooser {
 public:
  explicit Chooser(Evaluator& evaluator)
      : evaluator_(evaluator),
        manifest_(evaluator.manifest()),
        open_group_(manifest_.group_matters() && !manifest_.reference.local) {}

  ReferenceChoice run(const std::function<void()>& meanwhile) {
    const Config first = evaluator_.reference();
    evaluator_.executor().start_simulation(evaluator_.request().size, first, {});
    meanwhile();
    if (!try_params(first) && !try_other_params(first)) return {.failure = failures_.front()};

    choice_.group_is_evident = choice_.group_is_evident || !open_group_ ||
                               std::ranges::count(manifest_.groups.likely, reference().local) > 0;
    if (open_group_) prefer_a_large_group_that_agrees();
    if (reference().params != manifest_.reference.params ||
        (!open_group_ && reference() != first)) {
      choice_.note = fmt::format("the reference is {}, the first that works, since {}",
                                 evaluator_.name(reference()),
                                 failures_.empty() ? "the first values of the params are not legal"
                                                   : evaluator_.explain(failures_.front()));
    }
    return choice_;
  }

 private:
  [[nodiscard]] const DeviceLimits& limits() const { return evaluator_.device().limits; }
  [[nodiscard]] const Size& size() const { return evaluator_.request().size; }
  [[nodiscard]] const Config& reference() const { return evaluator_.reference(); }

  /// A wrong output or a crash is the kernel's own fault, which other params would only hide.
  [[nodiscard]] bool may_try_other_params() const {
    return std::ranges::all_of(failures_, cannot_launch) &&
           std::ranges::count(failures_, Outcome::build_failed, &Trial::outcome) <
               std::ptrdiff_t{kMostBuildFailures};
  }

  bool try_other_params(const Config& first) {
    return may_try_other_params() &&
           std::ranges::any_of(first_configs(manifest_, limits(), size(), kMostParamSettings),
                               [&](const Config& config) {
                                 return config.params != first.params && may_try_other_params() &&
                                        try_params(config);
                               });
  }

  static bool cannot_launch(const Trial& trial) {
    return trial.outcome == Outcome::build_failed || trial.cause == Cause::limit;
  }

  /// `config`, and then the other groups that its params could have, the likeliest first.
  [[nodiscard]] std::vector<Config> with_each_group(const Config& config) const {
    std::vector<Config> configs{config};
    if (!config.local || manifest_.reference.local) return configs;
    for (const Extent& group : plausible_groups(manifest_, limits(), likeliest_group(manifest_))) {
      const Config other{config.params, group};
      if (other != config && plan_launch(manifest_, limits(), size(), other))
        configs.push_back(other);
    }
    return configs;
  }

  bool try_params(const Config& first) {
    std::optional<Config> doubtful;
    std::size_t tries_left = kMostGroups;
    std::int64_t most_items = INT64_MAX;
    for (const Config& config : with_each_group(first)) {
      const std::int64_t items = config.local ? volume(*config.local) : 0;
      if (config != first &&
          (items > most_items || items < std::min(kSmallestGroup, most_items / 2)))
        continue;
      if (tries_left-- == 0) break;
      const Simulation simulation = evaluator_.simulate(config);
      if (simulation.fault) {
        reject({config, Outcome::wrong, 0, 0, simulation.fault->detail, Cause::out_of_bounds});
        choice_.group_is_evident = choice_.others_fault = true;
      } else if (!simulation.ran && manifest_.groups.fixed_arrays && failures_.empty() &&
                 departs_from_its_group(manifest_, limits(), manifest_.reference, config)) {
        failures_.push_back({config, Outcome::refused, 0, 0,
                             "the group that its local arrays are made for does not suit this "
                             "size, and Oclgrind is missing or could not check another",
                             Cause::uncheckable});
        return false;
      } else if (open_group_ && simulation.ran && !simulation.is_clean()) {
        if (!doubtful) tries_left = std::min(tries_left, kMostAfterDoubt);
        doubtful = doubtful.value_or(config);
        continue;
      } else if (establish(config)) {
        return true;
      } else if (failures_.back().cause == Cause::limit) {
        most_items = items - 1;
        continue;
      } else if (simulation.ran || !could_be_the_group(failures_.back())) {
        return false;
      }
      if (!open_group_) return false;
    }
    return doubtful && establish(*doubtful);
  }

  static bool could_be_the_group(const Trial& failure) {
    return failure.outcome == Outcome::wrong || failure.outcome == Outcome::crashed;
  }

  bool establish(const Config& config) {
    require_safe_launch(evaluator_, config);
    evaluator_.set_reference(config);
    Trial trial = evaluator_.establish(size(), config);
    // Only what repeats is held against a kernel.
    if (trial.outcome == Outcome::crashed) trial = evaluator_.establish(size(), config);
    if (trial.ok()) {
      evaluator_.note(trial);
    } else {
      reject(trial);
    }
    return trial.ok();
  }

  void reject(const Trial& trial) {
    failures_.push_back(evaluator_.note(trial));
    choice_.rejected.push_back(trial.config);
  }

  /// Whether a larger group must be simulated before the device runs it.
  [[nodiscard]] bool may_overrun() const {
    return manifest_.groups.fixed_arrays || choice_.others_fault ||
           std::ranges::any_of(args_of<LocalArg>(manifest_.args),
                               [&](const LocalArg* arg) { return !manifest_.varies(arg->count); });
  }

  /// A group that is too small can leave part of the work undone with no bad access. Then the
  /// largest groups agree with each other, and not with it.
  void prefer_a_large_group_that_agrees() {
    if (manifest_.guessed.scalar || manifest_.groups.bounded) return;
    std::vector<Config> larger = with_each_group(reference());
    const Extent own = reference().local.value_or(Extent{});
    std::erase_if(larger, [&](const Config& config) {
      const Extent group = config.local.value_or(Extent{});
      return volume(group) <= volume(own) || volume(group) > kLargestPortableGroup ||
             !is_usual_group(manifest_, size(), config) ||
             !std::ranges::equal(group, own, std::greater_equal());
    });
    std::ranges::stable_sort(larger, std::greater(), [](const Config& config) {
      return volume(config.local.value_or(Extent{}));
    });
    const auto is_sound = [&](const Config& config) {
      const Simulation simulation = evaluator_.simulate(config);
      return simulation.ran ? simulation.is_clean() : !manifest_.groups.fixed_arrays;
    };
    if (larger.size() < 2 || (may_overrun() && !is_sound(larger[0])) ||
        evaluator_.executor().check(larger[0], Order::natural).outcome != Outcome::wrong ||
        !is_sound(larger[0]) || !is_sound(larger[1]))
      return;
    if (evaluator_.establish(size(), larger[1]).ok() &&
        evaluator_.executor().check(larger[0], Order::natural).ok()) {
      choice_.rejected.push_back(reference());
      choice_.group_is_evident = true;
      evaluator_.forget(reference());
      evaluator_.set_reference(larger[1]);
    }
    evaluator_.note(evaluator_.establish(size(), reference()));
  }

  Evaluator& evaluator_;
  const Manifest& manifest_;
  bool open_group_;  ///< the group matters, and the user has not said which is right
  std::vector<Trial> failures_;
  ReferenceChoice choice_;
};

}  // namespace

ReferenceChoice choose_reference(Evaluator& evaluator, const std::function<void()>& meanwhile) {
  return Chooser(evaluator).run(meanwhile);
}

}  // namespace ndtune
