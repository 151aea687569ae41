#include <spdlog/spdlog.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "server/cli/session.h"
#include "server/cli/signals.h"
#include "tuner/spec/error.h"
#include "tuner/spec/settings.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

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

/// One line on a terminal, rewritten in place. Elsewhere, a line every few seconds.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() {
    if (terminal_) std::ignore = std::fputs("\r\033[K", stderr);
  }

  void show(const Json& jobs) {
    const Seconds elapsed = Clock::now() - start_;
    if (!terminal_ && elapsed < next_line_) return;
    next_line_ = elapsed + Seconds(5);
    const auto running =
        std::ranges::find(jobs, "running", [](const Json& job) { return job.at("state"); });
    std::string line =
        fmt::format("{:.1f}s  {}", elapsed.count(),
                    running == jobs.end() ? "waiting for the device" : describe(*running));
    winsize window{};
    if (terminal_ && ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 1)
      line = line.substr(0, window.ws_col - 1U);
    fmt::print(stderr, "{}{}{}", terminal_ ? "\r" : "", printable(line),
               terminal_ ? "\033[K" : "\n");
  }

 private:
  static std::string describe(const Json& job) {
    const Json& run = job.at("runs").back();
    std::string text =
        fmt::format("{}  {}  {}", show_size(run.at("size")), job.at("phase").get<std::string>(),
                    show_outcomes(run.at("trials")));
    if (const Json& fastest = run.at("fastest"); !fastest.is_null()) {
      text += fmt::format("  best {} with {}", show_time(fastest.at("time_us")),
                          describe_config(fastest));
    }
    return text;
  }

  bool terminal_ = isatty(STDERR_FILENO) != 0;
  Clock::time_point start_ = Clock::now();
  Seconds next_line_{2};
};

Json start_jobs(Session& session, const Arguments& arguments, const std::string& name) {
  std::vector<std::string> devices{arguments.device};
  if (arguments.device.empty()) {
    std::vector<std::string> present;
    for (const Json& device : session.call({"GET", "/devices"})) {
      if (device.at("present") == true) present.push_back(device.at("id"));
    }
    if (!present.empty()) devices = present;
  }
  Json body = {
      {"kernel", name}, {"exhaustive", arguments.exhaustive}, {"recheck", arguments.recheck}};
  if (!arguments.sizes.empty()) body["sizes"] = arguments.sizes;
  if (!arguments.budget.empty()) body["budget"] = arguments.budget;
  if (!arguments.trial_timeout.empty()) body["trial_timeout"] = arguments.trial_timeout;
  Json jobs = Json::array();
  for (const std::string& device : devices) {
    body["device"] = device;
    jobs.push_back(session.call({.method = "POST", .path = "/jobs", .body = dump_json(body)}));
  }
  return jobs;
}

void follow(Session& session, Json& jobs) {
  const auto path = [](const Json& job) { return "/jobs/" + job.at("id").dump(); };
  Progress progress;
  for (bool waiting = true; waiting;) {
    waiting = false;
    for (Json& job : jobs) {
      if (!job.at("finished_at").is_null()) continue;
      job = session.call({"GET", path(job), {{"wait", waiting ? "" : "200ms"}}});
      waiting = waiting || job.at("finished_at").is_null();
    }
    if (await_stop_signal(Seconds(0))) {
      for (const Json& job : jobs) session.send({"DELETE", path(job)});
      throw Stopped();
    }
    if (waiting) progress.show(jobs);
  }
}

void print_summary(const Json& answers) {
  std::vector<Row> rows{{"device", "size", "best", "time", "default", "speed-up", "outcomes"}};
  for (const Json& answer : answers) {
    const double time = answer.at("measured").at("time_us");
    const double baseline = answer.at("measured").at("default_time_us");
    rows.push_back(
        {answer.at("device"), show_size(answer.at("size")),
         show_settings(answer) + (answer.at("verified") == true ? "" : " (not verified)"),
         show_time(time), show_time(baseline), fmt::format("{:.2f}x", baseline / time),
         show_outcomes(answer.at("trials"))});
  }
  if (!answers.empty()) print_table(rows);
}

/// The answers, once the first failure of each kind has been shown.
Json report(const Json& jobs) {
  Json answers = Json::array();
  std::set<std::string> shown;
  for (const Json& job : jobs) {
    for (const Json& run : job.at("runs")) {
      for (const Json& failure : run.at("failures")) {
        const std::string detail = failure.value("detail", "");
        if (job.at("message").get<std::string>().find(detail) != std::string::npos ||
            !shown.insert(detail).second)
          continue;
        fmt::print(stderr, "{} with {}: {}\n", failure.at("outcome").get<std::string>(),
                   describe_config(failure), printable(detail));
      }
      const Json& answer = run.at("answer");
      if (answer.is_null() || answer.at("measured").is_null()) continue;
      if (answer.contains("warning"))
        fmt::print(stderr, "warning: {}\n", printable(answer.at("warning")));
      answers.emplace_back(answer)["trials"] = run.at("trials");
    }
  }
  return answers;
}

}  // namespace

void tune_command(const Arguments& arguments) {
  hold_stop_signals();
  const auto file = manifest_file(arguments.kernel);
  const auto package = file ? std::optional(load_package(*file)) : std::nullopt;
  const std::string name = package ? package->kernel.manifest.name : arguments.kernel;

  for (const Param& param : package ? package->kernel.manifest.params : std::vector<Param>{}) {
    if (!param.compiled)
      spdlog::warn("the source never names the param {}, so it is not passed as -D", param.name);
  }

  Session session(arguments.state, /*runs_jobs=*/true);
  if (package) {
    session.send({"PUT",
                  "/kernels/" + name,
                  {{"tune", "0"}},
                  dump_json(inline_manifest(package->kernel, package->data))});
  }
  Json jobs = start_jobs(session, arguments, name);
  follow(session, jobs);

  const Json answers = report(jobs);
  arguments.json ? print_json(answers) : print_summary(answers);
  std::vector<std::string> failures;
  for (const Json& job : jobs) {
    if (job.at("state") == "done") continue;
    failures.push_back(
        fmt::format("{} on {}: {}", arguments.kernel, job.at("device").get<std::string>(),
                    job.at(job.at("state") == "failed" ? "message" : "state").get<std::string>()));
  }
  if (!failures.empty()) fail(Fault::unusable, "{}", fmt::join(failures, "\n"));
}

}  // namespace ndtune
