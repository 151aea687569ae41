#include "server/jobs/runner.h"

#include <spdlog/spdlog.h>

#include "server/jobs/upstream.h"
#include "server/store/prior_rows.h"
#include "server/store/trial_rows.h"
#include "tuner/base/error.h"
#include "tuner/base/running_clock.h"
#include "tuner/executor/device_executor.h"
#include "tuner/model/guesses.h"
#include "tuner/model/settings.h"
#include "tuner/pipeline/device_analysis.h"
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
  void enter(std::string_view phase) override { on_phase_(phase); }

  void waited_for_choice(Seconds time) override { job_.choosing += time; }

  void save_progress(Sql& sql) {
    job_.spent = elapsed();
    update_job(sql, job_);
  }

 private:
  [[nodiscard]] Seconds elapsed() const { return spent_before_ + (Clock::now() - start_); }
  void write(const std::function<void(Sql&)>& work) { database_.write(work, Durability::buffered); }

  Database& database_;
  Job& job_;
  const TrialRows& rows_;
  const std::function<void(std::string_view)>& on_phase_;
  Seconds spent_before_;
  Clock::time_point start_ = Clock::now();
};

void count_trials(const OutcomeCounts& outcomes, Counters& counters) {
  for (std::size_t i = 0; i < kOutcomeNames.size(); ++i)
    counters.trials[i] += static_cast<std::uint64_t>(outcomes[i]);
}

/// Adds the code of a job's variants to the package that workers get.
VariantOffer offer_variants(const JobRequest& request, const DeviceAnalysis& analysis,
                            KernelPackage& package) {
  if (request.shard.count > 1)
    return {.refusal = "variants take the params that lead in the whole space, not in a shard"};
  const compiler::Rewriting& rewriting = analysis.rewriting();
  if (rewriting.code.empty()) return {.refusal = rewriting.refusal};
  return {.source = package.variants.add(rewriting.code),
          .holds_for = std::bind_front(&DeviceAnalysis::admits_variants, &analysis)};
}

RunRequest plan_run(Database& database, const Job& job, const ResultTable& table,
                    const TrialRows& rows, const VariantOffer& variants) {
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
      .variants = variants,
      .seed = static_cast<std::uint32_t>(job.id),
      .recheck = asked.recheck,
      .needs_quiet = asked.reason == Reason::schedule,
      .accept_slowdown = job.deferrals >= kPatientDeferrals,
      .shard = asked.shard};
  if (const auto incumbent = table.find(size)) request.incumbent = *incumbent;
  request.priors = database.read([&](Sql& sql) {
    auto priors = load_priors(sql, table.kernel(), table.device(), size);
    std::ranges::move(load_imported_priors(sql, table.kernel(), table.device(), size),
                      std::back_inserter(priors));
    return priors;
  });
  for (const NamedConfig& candidate : asked.candidates)
    request.candidates.push_back(resolve_config(candidate, table.kernel().manifest));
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
  const Finalist& winner = *result.own_winner();
  spdlog::info("job {}: {} at {} on {}: {} takes {:.4g} us, the default {:.4g} us{}{}", job.id,
               manifest.name, size_text, job.device, describe_config(winner.config, manifest),
               winner.time_us, result.default_time_us, result.warning.empty() ? "" : "; ",
               result.warning);
  if (!result.variant_wins()) return;
  const Finalist& variant = result.finalists.front();
  spdlog::info("job {}: rewritten, {} takes {:.4g} us", job.id,
               describe_config(variant.config, manifest), variant.time_us);
}

/// Stores a run's result, with the code of the variants in it.
void save_run(Sql& sql, const Job& job, const KernelPackage& package, const RunOutcome& run,
              const Result* incumbent) {
  VariantSources used;
  collect_sources(run.result, package.variants, used);
  save_variant_sources(sql, job.version, used);
  save_result(sql, {package.kernel, job.device}, run.result,
              run.searched ? std::optional(job.id) : std::nullopt, incumbent);
}

}  // namespace

void run_job(const JobContext& context, const Instance& instance, Job& job,
             const std::stop_token& stop, const std::function<void(std::string_view)>& on_phase) {
  const auto kernel = context.catalog.version(job.version);
  KernelPackage package{
      *kernel, context.database.read([&](Sql& sql) { return load_data(sql, job.version); })};
  const Manifest& manifest = package.kernel.manifest;
  const Subject subject{package.kernel, job.device};
  require_data(package);
  const DeviceAnalysis analysis(*kernel, context.pool, instance, stop);
  analysis.amend(package.kernel.manifest.groups);
  const VariantOffer variants = offer_variants(job.request, analysis, package);
  DeviceExecutor executor({context.pool, instance, package, job.request.trial_timeout,
                           std::bind_front(&DeviceAnalysis::objection, &analysis)},
                          stop);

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
    std::optional<RunOutcome> run;
    try {
      if (!needless)
        run = tune(executor, manifest, instance.device,
                   plan_run(context.database, job, *table, rows, variants), journal);
    } catch (const InputError& error) {
      add_problem(job, size_text, error.what() + blame_guesses(kernel->document, error.what()));
    }
    const bool held = current && !table->is_held_back(*incumbent) && !incumbent->finalists.empty();
    if (run && run->result.verdict != Result::Verdict::verified && run->result.timed)
      run->result.warning += blame_guesses(kernel->document, run->result.warning);
    if (run && run->result.verdict == Result::Verdict::broken)
      add_problem(job, size_text, run->result.warning);
    if (run && held && outweighs(*incumbent, run->result)) {
      add_problem(job, size_text, run->result.warning);
      run.reset();
    }
    ++job.sizes_done;
    job.interruptions = 0;
    try {
      context.catalog.change_results(subject, [&](Sql& sql) {
        if (run) save_run(sql, job, package, *run, incumbent.get());
        journal.save_progress(sql);
        count_trials(rows.count(sql), context.counters);
      });
    } catch (...) {
      --job.sizes_done;
      throw;
    }
    if (!run || run->result.finalists.empty()) continue;
    if (context.upstream != nullptr) context.upstream->wake();
    log_winners(job, manifest, size_text, run->result);
  }
}

}  // namespace ndtune
