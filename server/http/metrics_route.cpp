// Prometheus's text format.

#include <fmt/format.h>

#include <set>

#include "server/http/call.h"
#include "server/store/statistics_rows.h"

namespace ndtune::routes {
namespace {

/// Each is a time series, which costs the monitoring system memory.
constexpr std::int64_t kMostSpeedUps = 1000;

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

class Exposition {
 public:
  void begin(std::string_view name, std::string_view type, std::string_view help) {
    name_ = fmt::format("ndtune_{}", name);
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  }

  template <typename Value>
  void add(const std::string& labels, Value value, std::string_view suffix = "") {
    text +=
        fmt::format("{}{}{} {}\n", name_, suffix, labels.empty() ? "" : "{" + labels + "}", value);
  }

  std::string text;

 private:
  std::string name_;
};

void write_lookups(const Counters& counters, Exposition& out) {
  out.begin("lookups_total", "counter", "Lookups, by how they matched.");
  for (const auto match : {Answer::Match::exact, Answer::Match::nearest, Answer::Match::fallback})
    out.add(label("match", match_name(match)),
            counters.lookups[static_cast<std::size_t>(match)].load());
  out.add(label("match", "error"), counters.lookups.back().load());

  out.begin("lookup_duration_seconds", "histogram", "Time to work out an answer, without HTTP.");
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < counters.latency.size(); ++i) {
    total += counters.latency[i];
    const bool last = i == Counters::kLatencyUs.size();
    out.add(
        label("le", last ? "+Inf"
                         : fmt::format("{}", static_cast<double>(Counters::kLatencyUs[i]) / 1e6)),
        total, "_bucket");
  }
  out.add("", static_cast<double>(counters.latency_ns) / 1e9, "_sum");
  out.add("", total, "_count");
}

void write_stored(const Call& call, Exposition& out) {
  Database& database = call.service.database();
  const std::vector<Job> unsaved = call.service.unsaved_jobs();
  auto jobs = database.read([&](Sql& sql) { return count_jobs_by_state(sql, unsaved); });
  out.begin("jobs", "gauge", "Stored jobs, by state.");
  for (const std::string& state : job_state_names()) out.add(label("state", state), jobs[state]);

  out.begin("speed_up_ratio", "gauge",
            "The default's time over the winner's, for the newest results.");
  std::set<std::string> captured;
  for (SpeedUp& result :
       database.read([](Sql& sql) { return latest_speed_ups(sql, kMostSpeedUps); })) {
    if (result.captured && !call.has_token) {
      // Without those two labels, a kernel can have only one series.
      if (!captured.insert(result.kernel).second) continue;
      result.device = result.size = "";
    }
    const std::string which =
        fmt::format("{},{},{},", label("kernel", result.kernel), label("device", result.device),
                    label("size", result.size));
    out.add(which + label("source", "own"), result.own);
    if (result.rewritten > 0) out.add(which + label("source", "rewritten"), result.rewritten);
  }
}

}  // namespace

Response get_metrics(const Call& call) {
  Exposition out;
  const Counters& counters = call.service.counters();
  write_lookups(counters, out);
  out.begin("trials_total", "counter", "Trials of the sizes that jobs have finished, by outcome.");
  for (std::size_t i = 0; i < kOutcomeNames.size(); ++i)
    out.add(label("outcome", kOutcomeNames[i]), counters.trials[i].load());
  write_stored(call, out);

  const auto devices = call.service.catalog().devices();
  out.begin("device_present", "gauge", "Whether a known device model is on this host.");
  for (const Device& device : devices->present) out.add(label("device", device.id), 1);
  for (const Device& device : devices->absent) out.add(label("device", device.id), 0);
  out.begin("store_writable", "gauge", "0 if the database is read-only, or its last write failed.");
  out.add("", call.service.trouble().empty() ? 1 : 0);
  return {200, std::move(out.text), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace ndtune::routes
