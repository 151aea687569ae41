#include "tuner/pipeline/evaluator.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "tuner/model/settings.h"

namespace ndtune {

Evaluator::Evaluator(Executor& executor, const Manifest& manifest, const Device& device,
                     const RunRequest& request, Journal& journal)
    : executor_(executor),
      manifest_(manifest),
      device_(device),
      request_(request),
      journal_(journal),
      reference_(require_default(manifest, device, request.size)) {
  // A job that was interrupted by an upgrade may have tried other code than it has now.
  for (const Trial& trial : request.earlier) {
    if (trial.config.is_own_source() || trial.config.variant.source == request.variants.source)
      trials_[trial.config] = trial;
  }
}

bool Evaluator::has_passed(const Config& config) const {
  const auto found = trials_.find(config);
  return found != trials_.end() && found->second.ok();
}

std::vector<const Trial*> Evaluator::fastest(SourceId source) const {
  std::vector<const Trial*> passed;
  for (const auto& [config, trial] : trials_) {
    if (trial.ok() && config.variant.source == source) passed.push_back(&trial);
  }
  std::ranges::sort(passed, {}, &Trial::time_us);
  return passed;
}

const Result* Evaluator::incumbent() const {
  return request_.incumbent && !request_.incumbent->finalists.empty() ? &*request_.incumbent
                                                                      : nullptr;
}

const Trial& Evaluator::note(const Trial& trial) {
  journal_.record(trial);
  return trials_[trial.config] = trial;
}

std::string Evaluator::name(const Config& config) const {
  return describe_config(config, manifest_);
}

std::string Evaluator::explain(const Trial& failure) const {
  // A warning is public, and a build log quotes the source.
  if (failure.outcome == Outcome::build_failed && failure.cause != Cause::uncheckable)
    return fmt::format("({}) does not build", name(failure.config));
  return fmt::format("({}) failed as {}: {}", name(failure.config), outcome_name(failure.outcome),
                     failure.detail);
}

Trial Evaluator::establish(const Size& size, const Config& baseline, const DataSet& data) {
  Trial trial = executor_.establish(size, baseline, data);
  at_tuned_size_ =
      trial.ok() && size == request_.size && baseline == reference_ && data == DataSet{};
  return trial;
}

void Evaluator::return_to_tuned_size() {
  if (at_tuned_size_) return;
  if (const Trial trial = establish(request_.size, reference_); !trial.ok())
    throw std::runtime_error("the reference worked at first, but then " + explain(trial));
}

std::vector<DataSet> Evaluator::listed_data_sets() const {
  std::vector<DataSet> sets;
  if (request_.size != manifest_.sizes.front()) return sets;
  sets.reserve(manifest_.datasets.size());
  for (std::uint32_t i = 0; i < manifest_.datasets.size(); ++i)
    sets.push_back({DataSet::Kind::listed, i});
  return sets;
}

bool Evaluator::can_afford(double share) const {
  return Seconds(1e-6 * reference_us()) < share * request_.budget;
}

void Evaluator::explore(Search search, Seconds least, Seconds limit) {
  using Clock = RunningClock;
  return_to_tuned_size();
  const auto after = [begin = Clock::now()](Seconds span) {
    return begin + std::chrono::duration_cast<Clock::duration>(span);
  };
  ndtune::explore(executor_, search, {.not_before = after(least), .deadline = after(limit)},
                  trials_, journal_);
}

std::vector<Contender> Evaluator::admit(const std::vector<Config>& configs) {
  return_to_tuned_size();
  std::vector<Contender> contenders;
  for (const Config& config : configs) {
    const auto known = trials_.find(config);
    if ((known != trials_.end() && !known->second.ok() && config != reference_) ||
        !plan_launch(manifest_, device_.limits, request_.size, config) ||
        std::ranges::any_of(contenders,
                            [&](const Contender& c) { return c.trial.config == config; })) {
      continue;
    }
    Trial trial = executor_.check(config, Order::natural);
    // One that has passed before is not dropped for what does not repeat.
    if (trial.outcome == Outcome::crashed || trial.outcome == Outcome::timeout)
      trial = executor_.check(config, Order::natural);
    if (trial.ok() && known != trials_.end()) {
      trial.time_us = known->second.time_us;
    } else {
      note(trial);
    }
    if (trial.ok()) contenders.push_back({std::move(trial)});
  }
  return contenders;
}

}  // namespace ndtune
