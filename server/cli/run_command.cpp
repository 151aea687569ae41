#include <spdlog/spdlog.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "server/cli/app_process.h"
#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "server/cli/recording.h"
#include "server/cli/run_tuning.h"
#include "server/cli/session.h"
#include "server/http/documents.h"
#include "tuner/base/bytes.h"
#include "tuner/compiler/compiler.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

struct RunArguments {
  std::string state;
  bool json = false;
  std::string budget = "10s";
  bool no_tune = false;
  std::vector<std::string> app;
};

/// How long the app's start may wait for the earlier results, in seconds.
constexpr unsigned kPatience = 10;

void warn_unwatched(const std::string& why) {
  spdlog::warn("the app runs without ndtune: {}", printable(why));
}

/// Copies the earlier results to the run's folder, or else warns. A process of its own does that,
/// so that a locked database or a stopped daemon cannot hold the app up for long.
bool fetch_results(const RunArguments& arguments, const RunFolder& folder) {
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot fork");
  if (child == 0) {
    alarm(kPatience);
    try {
      const std::string results = Session({arguments.state}, false).send({"GET", "/captures"});
      replace_file(folder.results(), results);
      _exit(0);
    } catch (const std::exception& error) {
      warn_unwatched(error.what());
      _exit(1);
    }
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) {
    warn_unwatched(fmt::format("{} {}", arguments.state,
                               WTERMSIG(status) == SIGALRM
                                   ? "is locked, or its daemon does not answer"
                                   : "could not be read"));
  }
  return status == 0;
}

/// Null, after a warning, if the state cannot be used.
std::unique_ptr<Recording> start_recording(const RunArguments& arguments) {
  try {
    auto recording = std::make_unique<Recording>(make_state_folder(arguments.state));
    compiler::cache_replies_in(arguments.state);
    if (fetch_results(arguments, recording->folder)) return recording;
  } catch (const std::exception& error) {
    warn_unwatched(error.what());
  }
  return nullptr;
}

/// One row of the table that ends a run.
struct SiteOutcome {
  Recorded site;  ///< its `left_alone` says why there are no `settings`
  std::optional<double> before_us = {};
  std::optional<double> after_us = {};
  std::optional<NamedConfig> settings = {};
};

SiteOutcome outcome_of(const Recorded& site, const ResultTable* table) {
  SiteOutcome outcome{site};
  std::string& left_alone = outcome.site.left_alone;
  const auto result = table != nullptr ? table->find(site.global) : nullptr;
  const auto change = result != nullptr ? change_for(*table) : std::nullopt;
  if (result != nullptr && !result->finalists.empty()) outcome.before_us = result->default_time_us;
  if (!left_alone.empty()) return outcome;
  if (change) {
    outcome.before_us = change->default_time_us();
    outcome.after_us = change->finalist->time_us;
    outcome.settings = name_config(change->config, table->kernel().manifest);
  } else if (result == nullptr || !is_current(*table)) {
    left_alone = "it has not been tuned";
  } else if (result->verdict == Result::Verdict::broken) {
    left_alone = "the tuner cannot reproduce the app's launch: " + result->warning;
  } else {
    const bool verified = result->verdict == Result::Verdict::verified;
    left_alone = verified ? "no other launch is clearly faster" : result->warning;
  }
  return outcome;
}

Json write_outcomes(const std::vector<SiteOutcome>& outcomes) {
  const auto time = [](std::optional<double> us) { return us ? Json(*us) : Json(); };
  Json list = Json::array();
  for (const SiteOutcome& outcome : outcomes) {
    const Recorded& site = outcome.site;
    list.push_back({{"kernel", site.entry},
                    {"name", site.name},
                    {"device", site.device.id},
                    {"global", site.global},
                    {"launches", site.launches},
                    {"changed", site.changed},
                    {"share", site.share},
                    {"before_us", time(outcome.before_us)},
                    {"after_us", time(outcome.after_us)},
                    {"settings", outcome.settings ? write_named_config(*outcome.settings) : Json()},
                    {"left_alone", outcome.settings ? Json() : Json(site.left_alone)}});
  }
  return list;
}

void print_outcomes(const std::vector<SiteOutcome>& outcomes) {
  const auto time = [](std::optional<double> us) { return us ? show_time(*us) : ""; };
  std::vector<Row> rows{{"kernel", "global", "launches", "share", "before", "after", "outcome"}};
  for (const SiteOutcome& outcome : outcomes) {
    const Recorded& site = outcome.site;
    rows.push_back(
        {site.entry,
         site.global.empty() ? "others" : fmt::format("{}", fmt::join(site.global, "x")),
         std::to_string(site.launches), fmt::format("{:.0f}%", 100 * site.share),
         time(outcome.before_us), time(outcome.after_us),
         outcome.settings
             ? fmt::format("{}: {}", site.changed > 0 ? "applied" : "from the next run on",
                           describe_named_config(*outcome.settings))
             : "left alone: " + site.left_alone});
  }
  print_table(rows, stderr);
}

const char* why_no_sites(const RunCounters& counters) {
  if (counters.without_icd)
    return "the app's OpenCL runtime was built without ICD support, so it cannot be watched";
  return counters.seen ? "the app launched no OpenCL kernel"
                       : "saw no OpenCL call that builds or launches a kernel. If the app makes "
                         "some, it may be linked statically, be setuid, or clear its environment";
}

/// The rows of the table, after tuning.
std::vector<SiteOutcome> conclude(const RunArguments& arguments, const Recording& recording,
                                  bool may_tune) {
  std::vector<Recorded> sites = recording.sites();
  if (const int error = recording.counters().write_error; error != 0) {
    spdlog::warn("not all could be recorded in {}: {}",
                 recording.folder.path.parent_path().string(),
                 std::generic_category().message(error));
  } else if (sites.empty()) {
    fmt::print(stderr, "ndtune: {}\n", why_no_sites(recording.counters()));
  }
  std::vector<SiteOutcome> outcomes;
  if (sites.empty()) return outcomes;
  Json captures = Json::parse(read_file(recording.folder.results(), SIZE_MAX));
  if (const auto chosen = choose_sites(sites, recording, captures); !chosen.empty() && may_tune)
    tune_sites(arguments.state, arguments.budget, recording, chosen, captures);
  for (const Recorded& site : sites)
    outcomes.push_back(outcome_of(site, site.table_in(captures).get()));
  return outcomes;
}

void run_command(const RunArguments& arguments) {
  auto recording = start_recording(arguments);
  const int status = run_app(arguments.app, recording ? recording->folder.path : "");
  std::vector<SiteOutcome> outcomes;
  try {
    // Whoever stops the app wants it all to stop.
    if (recording)
      outcomes = conclude(arguments, *recording, !arguments.no_tune && !WIFSIGNALED(status));
  } catch (const std::exception& error) {
    spdlog::warn("nothing was tuned: {}", printable(error.what()));
  }
  try {
    if (arguments.json) {
      fmt::print(stderr, "{}\n", dump_json(write_outcomes(outcomes)));
    } else if (!outcomes.empty()) {
      print_outcomes(outcomes);
    }
  } catch (const std::system_error&) {
    // Standard error is closed or full, and the status is still the app's.
  }
  recording.reset();
  end_like(status);
}

struct ForgetArguments {
  std::string state;
};

void forget_command(const ForgetArguments& arguments) {
  const std::int64_t forgotten =
      Session({arguments.state}, false).fetch({"DELETE", "/captures"}, read_forgotten);
  fs::remove_all(Recording::root(arguments.state));
  fmt::print("forgot {} recorded kernels, with their data and results\n", forgotten);
}

}  // namespace

void declare_run(CommandLine& line) {
  Command command =
      line.add("run", "Run an unmodified OpenCL program, and tune its kernels for next time");
  auto& arguments = command.runs(run_command);
  command.add_state(arguments.state);
  command.add_json(arguments.json);
  command.add_duration("--budget", arguments.budget, "For each kernel (default: 10s)");
  command.add_switch("--no-tune", arguments.no_tune, "Apply earlier results, and tune nothing new");
  command.add("app", arguments.app, "The program and its arguments, after --").required();
  command.end_flags_at_positional();
}

void declare_forget(CommandLine& line) {
  Command command = line.add("forget", "Erase all that `ndtune run` has recorded");
  auto& arguments = command.runs(forget_command);
  command.add_state(arguments.state);
}

}  // namespace ndtune
