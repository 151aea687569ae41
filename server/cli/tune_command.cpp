#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "server/cli/jobs.h"
#include "server/cli/signals.h"
#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/exchange/t1.h"
#include "tuner/lookup/export.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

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
Json candidates_in(const std::vector<std::string>& files, const std::string& name) {
  constexpr std::size_t kLargestFile = std::size_t{64} << 20;
  std::set<Json> found;
  for (const std::string& file : files) {
    const Json json = parse_json(read_file(file, kLargestFile), file);
    const Field root(json, file);
    check_export(root);
    for (const Field& device : root["devices"].items()) {
      const auto table = read_export(root, name, read_device(device));
      for (const Result& result : table ? table->results() : std::vector<Result>{}) {
        for (const Finalist& finalist : result.finalists)
          found.insert(write_config(finalist.config, table->kernel().manifest));
      }
    }
  }
  if (found.empty()) fail("--among: those files hold no result for {}", quote(name));
  return found;
}

Json shard_in(const std::string& text) {
  const std::vector<std::string_view> parts = split(text, '/');
  const std::int64_t index = parse_integer(parts.front()).value_or(-1);
  const std::int64_t count = parse_integer(parts.back()).value_or(0);
  if (parts.size() != 2 || index < 0 || index >= count)
    fail("--shard: {} is not like 0/4, 1/4, 2/4 or 3/4", quote(text));
  return {index, count};
}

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
  if (!arguments.shard.empty()) body["shard"] = shard_in(arguments.shard);
  if (!arguments.among.empty()) body["candidates"] = candidates_in(arguments.among, name);
  if (!arguments.budget.empty()) body["budget"] = arguments.budget;
  if (!arguments.trial_timeout.empty()) body["trial_timeout"] = arguments.trial_timeout;
  Json jobs = Json::array();
  for (const std::string& device : devices) {
    body["device"] = device;
    jobs.push_back(start_job(session, body));
  }
  return jobs;
}

Row summary_of(const Json& answer, const std::string& remark) {
  if (answer.at("measured").is_null())
    return {
        answer.at("device"), show_size(answer.at("size")), "(not measured)", "", "", "", remark};
  const double time = answer.at("measured").at("time_us");
  const double baseline = answer.at("measured").at("default_time_us");
  return {answer.at("device"),
          show_size(answer.at("size")),
          show_settings(answer) + (answer.at("verified") == true ? "" : " (not verified)"),
          show_time(time),
          show_time(baseline),
          fmt::format("{:.2f}x", baseline / time),
          remark};
}

void print_summary(const Json& answers) {
  std::vector<Row> rows{{"device", "size", "best", "time", "default", "speed-up", "outcomes"}};
  std::set<std::string> reasons;
  for (const Json& answer : answers) {
    rows.push_back(summary_of(answer, show_outcomes(answer.at("trials"))));
    if (answer.contains("rewritten")) {
      rows.push_back(summary_of(answer.at("rewritten"), "rewritten"));
    } else {
      reasons.insert(answer.at("unrewritten").get<std::string>());
    }
  }
  if (!answers.empty()) print_table(rows);
  for (const std::string& reason : reasons) fmt::print("not rewritten: {}\n", reason);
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
      if (answer.is_null()) continue;
      if (answer.contains("warning"))
        fmt::print(stderr, "warning: {}\n", printable(answer.at("warning")));
      answers.emplace_back(answer)["trials"] = run.at("trials");
    }
  }
  return answers;
}

}  // namespace

void tune_command(const Arguments& given) {
  hold_stop_signals();
  Arguments arguments = given;
  const auto file = manifest_file(arguments.kernel);
  const auto t1 = file ? load_t1(*file) : std::nullopt;
  std::optional<KernelPackage> package;
  if (file) package = t1 ? t1->package : load_package(*file);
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

  Session session(arguments, /*runs_jobs=*/true);
  if (package) register_package(session, *package);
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
