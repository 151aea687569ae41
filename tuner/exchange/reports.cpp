#include "tuner/exchange/reports.h"

#include <fmt/format.h>

#include <algorithm>

#include "tuner/exchange/foreign_prior.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

/// The params, with a searched local size under Kernel Tuner's names.
Json t4_configuration(const Config& config, const Manifest& manifest) {
  Json written = write_config(config, manifest);
  Json flat = written["params"];
  for (std::size_t d = 0; d < written["local"].size(); ++d) {
    const std::string name = block_size_name(d);
    flat[flat.contains(name) ? std::string("local_size_") + "xyz"[d] : name] = written["local"][d];
  }
  written.erase("params");
  written.erase("local");
  flat.update(written);
  return flat;
}

Json t4_result(const Trial& trial, const Record& record, const Kernel& kernel) {
  // In the order of Outcome.
  constexpr std::array kValidity{"correct", "correctness", "compile",
                                 "runtime", "runtime",     "timeout"};
  Json runtimes = Json::array();
  Json measurements = Json::array();
  if (trial.ok()) {
    runtimes.push_back(trial.time_us / 1e3);
    measurements.push_back({{"name", "time"}, {"value", runtimes[0]}, {"unit", "ms"}});
  }
  return {{"timestamp", format_timestamp(record.result.at)},
          {"configuration", t4_configuration(trial.config, kernel.manifest)},
          {"objectives", Json::array({"time"})},
          {"times", {{"runtimes", std::move(runtimes)}}},
          {"invalidity", kValidity[static_cast<std::size_t>(trial.outcome)]},
          {"correctness", trial.ok() && record.result.verdict == Result::Verdict::verified ? 1 : 0},
          {"measurements", std::move(measurements)},
          {"kernel", kernel.manifest.name},
          {"device", record.device.id},
          {"device_name", record.device.name},
          {"size", write_size(record.result.size, kernel.manifest)}};
}

}  // namespace

Json empty_t4() {
  return {{"schema_version", "1.0.0"},
          {"metadata",
           {{"timeunit", "milliseconds"},
            {"autotuner", "ndtune"},
            {"autotuner_version", NDTUNE_VERSION}}},
          {"results", Json::array()}};
}

Json t4_results(const KernelArchive& archive) {
  Json results = Json::array();
  for (const Record& record : archive.records) {
    const std::vector<Finalist>& finalists = record.result.finalists;
    for (const Finalist& finalist : finalists) {
      results.push_back(t4_result({finalist.config, Outcome::ok, finalist.time_us}, record,
                                  archive.package.kernel));
    }
    for (const Trial& trial : record.trials) {
      if (std::ranges::count(finalists, trial.config, &Finalist::config) == 0)
        results.push_back(t4_result(trial, record, archive.package.kernel));
    }
  }
  return results;
}

std::string csv_text(std::string_view text) {
  std::string cell = "\"";
  // Where semicolons separate cells, one may start in the middle of ours.
  bool may_start = true;
  for (char c : text) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') c = ' ';
    if (may_start && std::string_view("=+-@").find(c) != std::string_view::npos) cell += '\'';
    may_start = c == ';' || (may_start && (c == ' ' || c == '"'));
    cell.append(c == '"' ? 2 : 1, c);
  }
  return cell + '"';
}

std::string csv_heading() {
  return "kernel,version,device,device_name,driver,size,params,local,time_us,default_time_us,"
         "verdict,pinned,at,warning\r\n";
}

std::string csv_lines(const KernelArchive& archive) {
  const Kernel& kernel = archive.package.kernel;
  std::string lines;
  for (const Record& record : archive.records) {
    const Result& result = record.result;
    const Json json = write_result(result, kernel.manifest);
    std::vector<std::string> params;
    std::string local;
    std::string times = ",";
    if (const Finalist* own = result.own_winner()) {
      const Json& winner = json.at("finalists").at(0);
      for (const auto& param : winner.at("params").items())
        params.push_back(param.key() + "=" + param.value().dump());
      if (!winner.at("local").is_null())
        local = fmt::format("{}", fmt::join(winner.at("local").get<Size>(), "x"));
      times = fmt::format("{},{}", own->time_us, result.default_time_us);
    }
    for (const std::string& text :
         {kernel.manifest.name, kernel.version, record.device.id, record.device.name, result.driver,
          format_size(result.size, kernel.manifest), fmt::format("{}", fmt::join(params, " ")),
          local}) {
      lines += csv_text(text) + ",";
    }
    lines += fmt::format("{},{},{},{},{}\r\n", times, json.at("verdict").get<std::string>(),
                         result.pinned, format_timestamp(result.at), csv_text(result.warning));
  }
  return lines;
}

}  // namespace ndtune
