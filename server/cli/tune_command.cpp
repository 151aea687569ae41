#include <spdlog/spdlog.h>

#include <algorithm>
#include <future>
#include <set>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "server/cli/jobs.h"
#include "server/cli/signals.h"
#include "server/http/documents.h"
#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/compiler/compiler.h"
#include "tuner/compiler/package.h"
#include "tuner/exchange/t1.h"
#include "tuner/lookup/export.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

struct TuneArguments {
  StateOrDaemon where;
  bool json = false;
  std::string kernel;
  std::string device;
  std::vector<std::string> sizes;
  std::string budget;
  std::string trial_timeout;
  bool exhaustive = false;
  bool recheck = false;
  std::string shard;
  std::vector<std::string> among;
};

/// The manifest that the argument means, if it is not a kernel's name.
std::optional<fs::path> manifest_file(const std::string& argument) {
  std::error_code ignored;
  if (fs::exists(fs::path(argument) / "kernel.json", ignored))
    return fs::path(argument) / "kernel.json";
  if (argument.ends_with(".cl"))
    fail("{0} is a source file; `ndtune init {0}` writes a manifest for it", argument);
  const bool path =
      argument.find('/') != std::string::npos || lowercase(argument).ends_with(".json");
  return path ? std::optional<fs::path>(argument) : std::nullopt;
}

/// The finalists that these exports have for a kernel, on any device and at any size.
std::vector<NamedConfig> candidates_in(const std::vector<std::string>& files,
                                       const std::string& name) {
  constexpr std::size_t kLargestFile = std::size_t{64} << 20;
  std::set<NamedConfig> found;
  for (const std::string& file : files) {
    const Json json = parse_json(read_file(file, kLargestFile), file);
    const Field root(json, file);
    check_export(root);
    for (const Field& device : root["devices"].items()) {
      const auto table = read_export(root, name, read_device(device));
      for (const Result& result : table ? table->results() : std::vector<Result>{}) {
        for (const Finalist& finalist : result.finalists) {
          if (finalist.config.is_own_source())
            found.insert(name_config(finalist.config, table->kernel().manifest));
        }
      }
    }
  }
  if (found.empty()) fail("--among: those files hold no result for {}", quote(name));
  return {found.begin(), found.end()};
}

Shard shard_in(const std::string& text) {
  const std::vector<std::string_view> parts = split(text, '/');
  const std::int64_t index = parse_integer(parts.front()).value_or(-1);
  const std::int64_t count = parse_integer(parts.back()).value_or(0);
  if (parts.size() != 2 || index < 0 || index >= count)
    fail("--shard: {} is not like 0/4, 1/4, 2/4 or 3/4", quote(text));
  return {index, count};
}

std::vector<JobDocument> start_jobs(Session& session, const TuneArguments& arguments,
                                    const std::string& name) {
  std::vector<std::string> devices{arguments.device};
  if (arguments.device.empty()) {
    std::vector<std::string> present;
    for (const DeviceDocument& listed :
         session.fetch_list({"GET", "/devices"}, read_device_document)) {
      if (listed.present) present.push_back(listed.device.id);
    }
    if (!present.empty()) devices = present;
  }
  JobSubmission submission{.kernel = name,
                           .device = {},
                           .sizes = arguments.sizes,
                           .budget = arguments.budget,
                           .trial_timeout = arguments.trial_timeout,
                           .exhaustive = arguments.exhaustive,
                           .recheck = arguments.recheck};
  if (!arguments.shard.empty()) submission.shard = shard_in(arguments.shard);
  if (!arguments.among.empty()) submission.candidates = candidates_in(arguments.among, name);
  std::vector<JobDocument> jobs;
  for (const std::string& device : devices) {
    submission.device = device;
    jobs.push_back(start_job(session, submission));
  }
  return jobs;
}

Row summary_of(const AnswerDocument& answer, const std::string& remark) {
  if (!answer.measured)
    return {answer.device, show_size(answer.size), "(not measured)", "", "", "", remark};
  const double time = answer.measured->time_us;
  const double baseline = answer.measured->default_time_us;
  return {answer.device,
          show_size(answer.size),
          show_settings(answer) + (answer.verified ? "" : " (not verified)"),
          show_time(time),
          show_time(baseline),
          fmt::format("{:.2f}x", baseline / time),
          remark};
}

void print_summary(const std::vector<RunDocument>& runs) {
  std::vector<Row> rows{{"device", "size", "best", "time", "default", "speed-up", "outcomes"}};
  std::set<std::string> reasons;
  for (const RunDocument& run : runs) {
    if (!run.answer) continue;
    rows.push_back(summary_of(*run.answer, show_outcomes(run.trials)));
    if (run.rewritten) rows.push_back(summary_of(*run.rewritten, "rewritten"));
    if (run.answer->unrewritten) reasons.insert(*run.answer->unrewritten);
  }
  if (rows.size() > 1) print_table(rows);
  for (const std::string& reason : reasons) fmt::print("not rewritten: {}\n", reason);
}

void print_answers(const std::vector<RunDocument>& runs) {
  Json answers = Json::array();
  for (const RunDocument& run : runs) {
    if (run.answer)
      answers.emplace_back(write_run_answer(run))["trials"] = write_outcome_counts(run.trials);
  }
  print_json(answers);
}

/// Shows the answers' warnings, and each different failure that its job's message does not quote.
void print_remarks(const std::vector<JobDocument>& jobs) {
  std::set<std::string> shown;
  for (const JobDocument& job : jobs) {
    for (const RunDocument& run : job.runs) {
      for (const TrialDocument& failure : run.failures.value_or(std::vector<TrialDocument>{})) {
        if (job.message.find(failure.detail) != std::string::npos ||
            !shown.insert(failure.detail).second)
          continue;
        fmt::print(stderr, "{} with {}: {}\n", outcome_name(failure.outcome),
                   describe_named_config(failure.config), printable(failure.detail));
      }
      if (run.answer && !run.answer->warning.empty())
        fmt::print(stderr, "warning: {}\n", printable(run.answer->warning));
    }
  }
}

void tune_command(const TuneArguments& given) {
  hold_stop_signals();
  TuneArguments arguments = given;
  const auto file = manifest_file(arguments.kernel);
  const auto t1 = file ? load_t1(*file) : std::nullopt;
  // The compiler reads the source while the session's workers load their drivers.
  compiler::cache_replies_in(arguments.where.state);
  auto loading = std::async(std::launch::async, [&]() -> std::optional<KernelPackage> {
    if (!file) return std::nullopt;
    return t1 ? t1->package : load_package(*file);
  });
  Session session(arguments.where, /*runs_jobs=*/true);
  const std::optional<KernelPackage> package = loading.get();
  if (t1) {
    for (const std::string& note : t1->notes) spdlog::warn("{}", printable(note));
    if (arguments.budget.empty()) arguments.budget = t1->budget;
    arguments.exhaustive = arguments.exhaustive || t1->exhaustive;
  }
  const std::string name = package ? package->kernel.manifest.name : arguments.kernel;

  for (const Param& param : package ? package->kernel.manifest.params : std::vector<Param>{}) {
    if (!param.compiled && !t1)
      spdlog::warn("the source never names the param {}, so it is not passed as -D", param.name);
  }

  if (package) register_package(session, *package);
  std::vector<JobDocument> jobs = start_jobs(session, arguments, name);
  follow(session, jobs);

  print_remarks(jobs);
  std::vector<RunDocument> runs;
  std::vector<std::string> failures;
  for (const JobDocument& job : jobs) {
    runs.insert(runs.end(), job.runs.begin(), job.runs.end());
    if (job.state == Job::State::done) continue;
    failures.push_back(
        fmt::format("{} on {}: {}", arguments.kernel, job.device,
                    job.state == Job::State::failed ? job.message : job_state_name(job.state)));
  }
  arguments.json ? print_answers(runs) : print_summary(runs);
  if (!failures.empty()) fail(Fault::unusable, "{}", fmt::join(failures, "\n"));
}

}  // namespace

void declare_tune(CommandLine& line) {
  Command command = line.add("tune", "Register a kernel, tune it and store the result");
  auto& arguments = command.runs(tune_command);
  command.add_client_flags(arguments.where, arguments.json);
  command
      .add("kernel", arguments.kernel,
           "A registered or bundled kernel's name, or the path of a manifest or T1 file")
      .required();
  command.add_device(arguments.device, "all");
  command
      .add("--size", arguments.sizes,
           "Such as nx:256,ny:64; may be repeated (default: the manifest's)")
      .value_name("S")
      .one_value_each();
  command.add_duration("--budget", arguments.budget,
                       "Per device, for all sizes (default: 30s, or 24h if exhaustive)");
  command.add_duration("--trial-timeout", arguments.trial_timeout, "For one launch (default: 10s)");
  command.add_switch("--exhaustive", arguments.exhaustive, "Try every configuration");
  const Flag shard =
      command.add("--shard", arguments.shard, "Search only this part of the space, counted from 0")
          .value_name("I/N");
  command
      .add("--among", arguments.among,
           "Choose among the finalists in these exports, and search nothing else")
      .value_name("FILE")
      .excludes(shard);
  command.add_switch("--recheck", arguments.recheck,
                     "Measure the winner and its rivals, and search only if something has changed");
}

}  // namespace ndtune
