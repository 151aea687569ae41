#include "tuner/pipeline/baseline.h"

#include <fmt/format.h>

#include <optional>
#include <string>

#include "tuner/base/error.h"
#include "tuner/model/groups.h"
#include "tuner/pipeline/doubts.h"
#include "tuner/pipeline/finals.h"
#include "tuner/pipeline/findings.h"
#include "tuner/pipeline/launch_limit.h"
#include "tuner/pipeline/verifier.h"
#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

/// How often a reference is timed whose launches are too short to be steady.
constexpr std::size_t kShortReferenceRounds = 3;

/// Calls the kernel broken, or throws if the failure says nothing against launching it outside the
/// tuner.
void give_up(Evaluator& evaluator, const Trial& failure, Result& result) {
  evaluator.executor().abandon_builds();
  const std::string problem = "the reference " + evaluator.explain(failure);
  if (failure.outcome == Outcome::timeout)
    fail(Fault::unusable, "{}; tune a smaller size or raise the trial timeout", problem);
  if (failure.outcome == Outcome::build_failed && failure.cause == Cause::uncheckable)
    fail(Fault::unusable, "{}; raise the trial timeout", problem);
  if (failure.outcome == Outcome::refused && failure.cause != Cause::limit) {
    fail(Fault::unusable, "the reference ({}) cannot be used: {}", evaluator.name(failure.config),
         failure.detail);
  }
  result.verdict = Result::Verdict::broken;
  add_warning(problem, result);
}

/// Leaves a result that offers only the reference, and does not call it verified.
void offer_reference_alone(Evaluator& evaluator, const std::string& why, Result& result) {
  evaluator.executor().abandon_builds();
  const Race timing(evaluator.executor(), {{evaluator.trials().at(evaluator.reference())}}, {},
                    quick_race_rules(evaluator));
  record_ranking(evaluator, timing.ranking(), result);
  if (result.verdict == Result::Verdict::verified) result.verdict = Result::Verdict::unverified;
  result.pinned = false;
  add_warning(why, result);
}

/// Whether agreement with the reference would be too little evidence for another group.
bool must_keep_group(Evaluator& evaluator, const ReferenceChoice& choice, Result& result) {
  const Manifest& manifest = evaluator.manifest();
  if (!manifest.group_matters() || constrains_group(manifest)) return false;
  const Simulation simulation = evaluator.simulate(evaluator.reference());
  if (simulation.doubt)
    add_warning("it keeps its group, because " + simulation.doubt->detail, result);
  return manifest.guessed.scalar || choice.others_fault || simulation.doubt ||
         (!simulation.ran && manifest.groups.fixed_arrays);
}

/// A device that runs one item at a time loses no update in any order, so only the simulator can
/// tell that two items add to one element.
std::optional<Trial> find_collision(Evaluator& evaluator) {
  if (!evaluator.manifest().groups.scatters || evaluator.manifest().groups.any())
    return std::nullopt;
  const std::optional<Finding> seen = evaluator.simulate(evaluator.reference()).doubt;
  if (!seen || seen->kind != Finding::Kind::race) return std::nullopt;
  return Trial{.config = evaluator.reference(),
               .outcome = Outcome::wrong,
               .detail = "items update one element without atomics"};
}

/// The first launch on fresh buffers is slow, and the search should not take it as the mark.
bool time_reference(Evaluator& evaluator, Trial trial, Result& result) {
  const auto timings = evaluator.executor().time(
      {evaluator.reference()}, trial.time_us < kSteadyUs ? kShortReferenceRounds : 1);
  if (!timings) return true;
  const Contender timed{trial, timings->samples.front()};
  trial.time_us = optimistic(timed.samples);
  evaluator.note(trial);
  return can_rank(evaluator, {&timed}, result);
}

}  // namespace

bool accept_reference(Evaluator& evaluator, const ReferenceChoice& choice, Searcher& searcher,
                      Result& result) {
  if (choice.failure) {
    give_up(evaluator, *choice.failure, result);
    return false;
  }
  const Manifest& manifest = evaluator.manifest();
  const Config& reference = evaluator.reference();
  const double reference_us = evaluator.reference_us();
  require_time_to_tune(evaluator, reference_us);
  for (const DataSet& data : evaluator.listed_data_sets()) {
    if (Trial trial = evaluator.establish(result.size, reference, data); !trial.ok()) {
      trial.detail.insert(0, describe_data_set(data));
      give_up(evaluator, evaluator.note(trial), result);
      return false;
    }
  }

  add_warning(choice.note, result);
  result.unportable = choice.rejected;
  if (!choice.note.empty() || (manifest.group_matters() && !manifest.reference.local))
    result.reference = reference;
  if (const auto& group = reference.local; group && must_keep_group(evaluator, choice, result)) {
    searcher.narrow(
        fmt::format("lx == {} && ly == {} && lz == {}", (*group)[0], (*group)[1], (*group)[2]));
  } else if (const std::int64_t least = smallest_safe_group(evaluator, reference_us);
             least > 1 && manifest.searches_local()) {
    searcher.narrow(fmt::format("lx * ly * lz >= {}", least));
  }
  return true;
}

bool is_repeatable(Evaluator& evaluator, Result& result) {
  evaluator.return_to_tuned_size();
  Trial again = evaluator.executor().repeat();
  if (!again.ok() && again.cause != Cause::free_order && again.cause != Cause::out_of_bounds)
    again.detail.insert(0, "when run again, ");
  std::optional<Trial> change =
      again.ok() ? find_race(evaluator.executor(), evaluator.reference()) : again;
  if (!change) change = find_collision(evaluator);
  if (!change) return time_reference(evaluator, again, result);
  if (change->cause == Cause::free_order) {
    offer_reference_alone(evaluator, "nothing was tuned, because " + change->detail, result);
  } else if (change->cause == Cause::out_of_bounds || change->outcome != Outcome::wrong) {
    give_up(evaluator, evaluator.note(*change), result);
  } else {
    const std::optional<Finding> seen = evaluator.simulate(evaluator.reference()).doubt;
    const std::string why = fmt::format(
        "the output depends on scheduling, which means a race, so nothing was tuned: {}{}. "
        "Write to another buffer than the one that neighbours read, or add a barrier",
        change->detail, seen ? "; " + seen->detail : "");
    offer_reference_alone(evaluator, why, result);
  }
  return false;
}

bool can_rank(Evaluator& evaluator, const std::vector<const Contender*>& ranked, Result& result) {
  const std::optional<TimingDoubt> doubt = doubt_times(ranked, evaluator.reference());
  if (!doubt) return true;
  result.timed = false;
  result.dead_timer = doubt->dead_timer;
  offer_reference_alone(evaluator, "nothing was tuned, because " + doubt->text, result);
  return false;
}

}  // namespace ndtune
