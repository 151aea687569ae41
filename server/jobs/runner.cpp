#include "server/jobs/runner.h"

#include <spdlog/spdlog.h>

#include "server/jobs/upstream.h"
#include "server/store/prior_rows.h"
#include "server/store/trial_rows.h"
#include "tuner/base/error.h"
#include "tuner/base/running_clock.h"
#include "tuner/executor/device_executor.h"
#include "tuner/model/settings.h"
#include "tuner/pipeline/run.h"

namespace ndtune {
namespace {

using Clock = RunningClock;
using Reason = JobRequest::Reason;

/// After this many delays, whatever their cause, slowness is taken as a lasting change.
constexpr int kPatientDeferrals = 5;
/// A kill then loses at most this much of the record of the time that a job has spent.
constexpr Seconds kSaveProgressEvery{0.5};
/// However much earlier sizes overran, a size gets one such part of its even share of the budget.
constexpr std::size_t kLeastShareParts = 4;

class StoredJournal final : public Journal {
 public:
  StoredJournal(Database& database, Job& job, const TrialRows& rows,
                const std::function<void(std::string_view)>& on_phase)
      : database_(database),
        job_(job),
        rows_(rows),
        on_phase_(on_phase),
        spent_before_(job.spent) {}

  void launching(const Config& config) override {
    write([&](Sql& sql) {
      rows_.mark_launching(sql, config);
      if (std::exchange(job_.interruptions, 0) > 0 || elapsed() > job_.spent + kSaveProgressEvery)
        save_progress(sql);
    });
  }
  void survived(const Config& config) override {
    write([&](Sql& sql) { rows_.unmark(sql, config); });
  }
  void record(const Trial& trial) override {
    write([&](Sql& sql) { rows_.save(sql, trial); });
  }
  void enter(std::string_view phase) override {
    searched_ = searched_ || phase == "search";
    on_phase_(phase);
  }

  void waited_for_choice(Seconds time) override { job_.choosing += time; }

  void save_progress(Sql& sql) {
    job_.spent = elapsed();
    update_job(sql, job_);
  }
  [[nodiscard]] bool searched() const { return searched_; }

 private:
  [[nodiscard]] Seconds elapsed() const { return spent_before_ + (Clock::now() - start_); }
  void write(const std::function<void(Sql&)>& work) { database_.write(work, Durability::buffered); }

  Database& database_;
  Job& job_;
  const TrialRows& rows_;
  const std::function<void(std::string_view)>& on_phase_;
  Seconds spent_before_;
  Clock::time_point start_ = Clock::now();
  bool searched_ = false;
};

void count_trials(const OutcomeCounts& outcomes, Counters& counters) {
  for (std::size_t i = 0; i < kOutcomeNames.size(); ++i)
    counters.trials[i] += static_cast<std::uint64_t>(outcomes[i]);
}

RunRequest plan_run(Database& database, const Job& job, const ResultTable& table,
                    const TrialRows& rows) {
  const JobRequest& asked = job.request;
  const Size& size = asked.sizes[job.sizes_done];
  const auto share = [&](Seconds time, std::size_t sizes) {
    return time / static_cast<double>(sizes);
  };
  // What one size leaves over goes to the next, and none is starved by an overrun.
  RunRequest request{
      .size = size,
      .budget = std::max(share(asked.budget - job.spent, asked.sizes.size() - job.sizes_done),
                         share(asked.budget, kLeastShareParts * asked.sizes.size())),
      .exhaustive = asked.exhaustive,
      .firm_budget = asked.reason == Reason::user && !table.kernel().manifest.captured,
      .suspects = table.suspects(),
      .earlier = database.read([&](Sql& sql) { return rows.load(sql); }),
      .code_hash = table.kernel().rewriting.hash,
      .seed = static_cast<std::uint32_t>(job.id),
      .recheck = asked.recheck,
      .needs_quiet = asked.reason == Reason::schedule,
      .accept_slowdown = job.deferrals >= kPatientDeferrals};
  if (const auto incumbent = table.find(size)) request.incumbent = *incumbent;
  request.priors = database.read([&](Sql& sql) {
    auto priors = load_priors(sql, table.kernel(), table.device(), size);
    std::ranges::move(load_imported_priors(sql, table.kernel(), table.device(), size),
                      std::back_inserter(priors));
    return priors;
  });
  for (const NamedConfig& candidate : asked.candidates)
    request.candidates.push_back(resolve_config(candidate, table.kernel().manifest));
  request.shard = {asked.shard.index, asked.shard.count};
  // Variants depend on the winner of the whole space.
  if (request.shard.count > 1) request.code_hash.clear();
  return request;
}

void add_problem(Job& job, const std::string& size, const std::string& problem) {
  if (job.problem.find(problem) != std::string::npos) return;
  job.problem += fmt::format("{}at {}, {}", job.problem.empty() ? "" : "\n", size, problem);
}

void yield_to_other_nodes(const JobContext& context, const Job& job, const ResultTable& table,
                          const Size& size, const std::stop_token& stop) {
  if (context.upstream != nullptr && job.request.reason != Reason::user &&
      job.deferrals < kPatientDeferrals &&
      !context.upstream->claim(table.kernel(), table.device(), size, job.request.budget, stop)) {
    throw Disturbed("another node is tuning this");
  }
}

/// Whether to keep a stored winner, verified under this driver, in place of a new result that is
/// broken or has no usable times. A winner from before the present checks yields to a broken
/// result.
bool outweighs(const Result& incumbent, const Result& result) {
  if (result.verdict == Result::Verdict::broken) return incumbent.checks >= Result::kChecks;
  return incumbent.timed && !result.timed;
}

void log_winners(const Job& job, const Manifest& manifest, const std::string& size_text,
                 const Result& result) {
  if (!result.timed) {
    spdlog::info("job {}: {} at {} on {}: {}", job.id, manifest.name, size_text, job.device,
                 result.warning);
    return;
  }
  const Finalist& winner = result.finalists.front();
  spdlog::info("job {}: {} at {} on {}: {} takes {:.4g} us, the default {:.4g} us{}{}", job.id,
               manifest.name, size_text, job.device,
               describe_config(write_config(winner.config, manifest)), winner.time_us,
               result.default_time_us, result.warning.empty() ? "" : "; ", result.warning);
  if (!result.rewritten.wins) return;
  const Finalist& variant = result.rewritten.finalists.front();
  spdlog::info("job {}: rewritten, {} takes {:.4g} us", job.id,
               describe_config(write_config(variant.config, manifest)), variant.time_us);
}

}  // namespace

void run_job(const JobContext& context, const Instance& instance, Job& job,
             const std::stop_token& stop, const std::function<void(std::string_view)>& on_phase) {
  const auto kernel = context.catalog.version(job.version);
  const KernelPackage package{
      *kernel, context.database.read([&](Sql& sql) { return load_data(sql, job.version); })};
  const Manifest& manifest = package.kernel.manifest;
  const Subject subject{package.kernel, job.device};
  require_data(package);
  DeviceExecutor executor({context.pool, instance, package, job.request.trial_timeout}, stop);

  while (job.sizes_done < job.request.sizes.size()) {
    const Size& size = job.request.sizes[job.sizes_done];
    const std::string size_text = format_size(size, manifest);
    if (context.upstream != nullptr) context.upstream->catch_up(stop);
    const auto table = context.catalog.table(kernel, instance.device);
    const auto incumbent = table->find(size);
    const TrialRows rows(job.id, manifest, size);
    StoredJournal journal(context.database, job, rows, on_phase);

    // Another job may have got there first.
    const bool current = incumbent != nullptr && incumbent->driver == instance.device.driver;
    const bool needless = current && !table->needs_check(*incumbent) &&
                          job.request.reason != Reason::user &&
                          (job.request.reason != Reason::schedule ||
                           incumbent->at + job.request.retry > job.created_at);
    if (!needless) yield_to_other_nodes(context, job, *table, size, stop);
    std::optional<Result> result;
    try {
      if (!needless)
        result = tune(executor, manifest, instance.device,
                      plan_run(context.database, job, *table, rows), journal);
    } catch (const InputError& error) {
      add_problem(job, size_text, error.what());
    }
    const bool held = current && !table->needs_check(*incumbent) && !incumbent->finalists.empty();
    if (result && result->verdict == Result::Verdict::broken)
      add_problem(job, size_text, result->warning);
    if (result && held && outweighs(*incumbent, *result)) {
      add_problem(job, size_text, result->warning);
      result.reset();
    }
    ++job.sizes_done;
    job.interruptions = 0;
    try {
      context.catalog.change_results(subject, [&](Sql& sql) {
        if (result)
          save_result(sql, subject, *result,
                      journal.searched() ? std::optional(job.id) : std::nullopt, incumbent.get());
        journal.save_progress(sql);
        count_trials(rows.count(sql), context.counters);
      });
    } catch (...) {
      --job.sizes_done;
      throw;
    }
    if (!result || result->finalists.empty()) continue;
    if (context.upstream != nullptr) context.upstream->wake();
    log_winners(job, manifest, size_text, *result);
  }
}

}  // namespace ndtune
