#include <spdlog/spdlog.h>
#include <sys/wait.h>

#include <fstream>

#include "server/cli/app_process.h"
#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "server/cli/jobs.h"
#include "server/cli/recording.h"
#include "server/cli/signals.h"
#include "tuner/spec/bytes.h"
#include "tuner/spec/error.h"
#include "tuner/spec/export.h"
#include "tuner/spec/settings.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

constexpr double kLeastShare = 0.02;
/// After the first few, a site must also take long enough to be worth the wait.
constexpr std::size_t kAlwaysWorthIt = 3;
constexpr double kLeastTotalUs = 1e4;
constexpr std::size_t kMostTuned = 8;
constexpr std::string_view kMinor = "it takes too little of the time";

std::shared_ptr<const ResultTable> table_of(const Json& captures, const Recorded& site) {
  return read_export(Field(captures, "the captured kernels"), site.name, site.device);
}

std::string reason_in(const fs::path& file) {
  std::string reason;
  std::getline(std::ifstream(file), reason, '\0');
  return reason;
}

/// The sites that deserve a job. The others that have no result get their reason.
std::vector<Recorded*> choose(std::vector<Recorded>& sites, const Recording& recording,
                              const Json& captures) {
  std::vector<Recorded*> chosen;
  for (std::size_t place = 0; Recorded & site : sites) {
    if (!site.left_alone.empty()) continue;
    const bool brief = ++place > kAlwaysWorthIt && site.total_us < kLeastTotalUs;
    const auto table = table_of(captures, site);
    if (table && is_current(*table)) continue;
    const fs::path declined = recording.folder.declined(site.key());
    const std::string earlier = reason_in(declined);
    if (!earlier.empty() && earlier != kMinor) {
      site.left_alone = earlier;
    } else if (site.share < kLeastShare || brief) {
      site.left_alone = kMinor;
      std::ofstream(declined) << kMinor;
    } else if (chosen.size() < kMostTuned && (table || recording.manifest_of(site))) {
      chosen.push_back(&site);
    } else {
      site.left_alone = "the next run will record it";
      fs::remove(declined);
    }
  }
  return chosen;
}

void tune(Session& session, const Arguments& arguments, const Recording& recording,
          const std::vector<Recorded*>& sites) {
  const auto decline = [&](Recorded& site, const std::string& why) {
    site.left_alone = "it cannot be tuned: " + why;
    std::ofstream(recording.folder.declined(site.key())) << site.left_alone;
  };
  // A job on a CPU device must not be timed beside the next registration.
  std::vector<Recorded*> registered;
  for (Recorded* site : sites) {
    try {
      if (const auto manifest = recording.manifest_of(*site))
        register_package(session, load_package(*manifest));
      registered.push_back(site);
    } catch (const InputError& error) {
      decline(*site, error.what());
    } catch (const std::runtime_error& error) {
      site->left_alone = error.what();  // the daemon refused it, perhaps only for now
    }
  }
  for (Recorded* site : registered) {
    const Json request = {{"kernel", site->name},
                          {"device", site->device.id},
                          {"budget", arguments.budget.empty() ? "10s" : arguments.budget}};
    Json jobs = Json::array();
    try {
      jobs.push_back(start_job(session, request));
    } catch (const std::runtime_error& error) {
      site->left_alone = error.what();  // such as a device that only the app's own loader knows
      continue;
    }
    follow(session, jobs);
    // A job that got through its size has found fault with the kernel, not with the host.
    if (jobs[0].at("state") != "failed") continue;
    site->left_alone = jobs[0].at("message");
    if (jobs[0].at("sizes_done") > 0) decline(*site, jobs[0].at("message"));
  }
}

Json outcome_of(const Recorded& site, const ResultTable* table) {
  Json json = {{"kernel", site.entry},  {"name", site.name},         {"device", site.device.id},
               {"global", site.global}, {"launches", site.launches}, {"changed", site.changed},
               {"share", site.share},   {"before_us", nullptr},      {"after_us", nullptr},
               {"settings", nullptr},   {"left_alone", nullptr}};
  const auto result = table != nullptr ? table->find(site.global) : nullptr;
  const auto change = result != nullptr ? change_for(*table) : std::nullopt;
  if (result != nullptr && !result->finalists.empty()) json["before_us"] = result->default_time_us;
  if (!site.left_alone.empty()) {
    json["left_alone"] = site.left_alone;
  } else if (change) {
    json["before_us"] = change->default_time_us();
    json["after_us"] = change->finalist->time_us;
    json["settings"] = write_config(change->config, table->kernel().manifest);
  } else if (result == nullptr || !is_current(*table)) {
    json["left_alone"] = "it has not been tuned";
  } else {
    const bool verified = result->verdict == Result::Verdict::verified;
    json["left_alone"] = verified ? "no other launch is clearly faster" : result->warning;
  }
  return json;
}

void print_outcomes(const Json& outcomes) {
  const auto time = [](const Json& us) { return us.is_null() ? "" : show_time(us); };
  std::vector<Row> rows{{"kernel", "global", "launches", "share", "before", "after", "outcome"}};
  for (const Json& outcome : outcomes) {
    const Json& settings = outcome.at("settings");
    const Size global = outcome.at("global");
    rows.push_back(
        {outcome.at("kernel"),
         global.empty() ? "others" : fmt::format("{}", fmt::join(global, "x")),
         outcome.at("launches").dump(),
         fmt::format("{:.0f}%", 100 * outcome.at("share").get<double>()),
         time(outcome.at("before_us")), time(outcome.at("after_us")),
         settings.is_null()
             ? "left alone: " + outcome.at("left_alone").get<std::string>()
             : fmt::format("{}: {}", outcome.at("changed") > 0 ? "applied" : "from the next run on",
                           describe_config(settings))});
  }
  print_table(rows, stderr);
}

void conclude(const Arguments& arguments, const Recording& recording, Json captures,
              bool may_tune) {
  std::vector<Recorded> sites = recording.sites();
  if (sites.empty()) {
    fmt::print(stderr, "ndtune: {}\n",
               fs::exists(recording.folder.seen())
                   ? "the app launched no OpenCL kernel"
                   : "saw no OpenCL call that builds or launches a kernel. If the app makes some, "
                     "it may be linked statically, be setuid, or clear its environment");
    return;
  }
  if (const auto chosen = choose(sites, recording, captures); !chosen.empty() && may_tune) {
    hold_stop_signals();
    Session session(arguments, /*runs_jobs=*/true);
    tune(session, arguments, recording, chosen);
    captures = session.call({"GET", "/captures"});
  }
  Json outcomes = Json::array();
  for (const Recorded& site : sites)
    outcomes.push_back(outcome_of(site, table_of(captures, site).get()));
  if (arguments.json) {
    fmt::print(stderr, "{}\n", dump_json(outcomes));
  } else {
    print_outcomes(outcomes);
  }
}

}  // namespace

void run_command(const Arguments& arguments) {
  int status = 0;
  {
    const Recording recording(make_state_folder(arguments.state));
    const std::string captures = Session(arguments, false).send({"GET", "/captures"});
    replace_file(recording.folder.results(), captures);
    status = run_interposed(arguments.command, recording.folder.path);
    try {
      // Whoever stops the app wants it all to stop.
      conclude(arguments, recording, Json::parse(captures),
               !arguments.no_tune && !WIFSIGNALED(status));
    } catch (const std::exception& error) {
      spdlog::error("nothing more was tuned: {}", printable(error.what()));
    }
  }
  end_like(status);
}

void forget_command(const Arguments& arguments) {
  const Json reply = Session(arguments, false).call({"DELETE", "/captures"});
  fs::remove_all(Recording::root(arguments.state));
  fmt::print("forgot {} recorded kernels, with their data and results\n",
             reply.at("forgotten").dump());
}

}  // namespace ndtune
