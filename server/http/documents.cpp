#include "server/http/documents.h"

#include <algorithm>

namespace ndtune {

Json write_health_document(const HealthDocument& health) {
  Json json = {{"status", health.trouble.empty() ? "ok" : "degraded"}, {"version", health.version}};
  if (!health.trouble.empty()) json["trouble"] = health.trouble;
  return json;
}

HealthDocument read_health_document(const Field& field) {
  return {field["version"].text(), field.text_or("trouble", "")};
}

Json write_device_document(const DeviceDocument& listed) {
  Json json = write_device(listed.device);
  json["present"] = listed.present;
  json["instances"] = listed.instances;
  return json;
}

DeviceDocument read_device_document(const Field& field) {
  DeviceDocument listed{read_device(field), field.flag("present"), {}};
  for (const Field& instance : field["instances"].items())
    listed.instances.push_back(instance.text());
  return listed;
}

Json write_kernel_summary(const KernelSummary& kernel) {
  Json json = {{"name", kernel.name}};
  if (!kernel.version.empty()) json["version"] = kernel.version;
  for (const NamedValues& size : kernel.sizes) json["sizes"].push_back(write_named_values(size));
  if (kernel.origin) json["origin"] = origin_name(*kernel.origin);
  return json;
}

KernelSummary read_kernel_summary(const Field& field) {
  KernelSummary kernel{field["name"].text(), field.text_or("version", ""), {}, {}};
  if (const auto sizes = field.find("sizes"))
    std::ranges::transform(sizes->items(), std::back_inserter(kernel.sizes), read_named_values);
  if (const auto origin = field.find("origin")) kernel.origin = origin_named(origin->text());
  return kernel;
}

Json write_history_entry(const HistoryEntry& entry, const Manifest& manifest) {
  return {{"id", entry.id},
          {"at", format_timestamp(entry.at)},
          {"cause", entry.cause},
          {"result", write_result(entry.result, manifest)}};
}

HistorySummary read_history_summary(const Field& field) {
  const Field result = field["result"];
  HistorySummary entry{.id = field["id"].integer(),
                       .at = parse_timestamp(field["at"].text()),
                       .cause = field["cause"].text(),
                       .size = read_named_values(result["size"]),
                       .driver = result["driver"].text(),
                       .winner = {}};
  if (const std::vector<Field> finalists = result["finalists"].items(); !finalists.empty()) {
    entry.winner = read_named_config(finalists.front());
    entry.time_us = finalists.front()["time_us"].number();
  }
  return entry;
}

Json write_forgotten(std::int64_t kernels) { return {{"forgotten", kernels}}; }

std::int64_t read_forgotten(const Field& field) { return field["forgotten"].integer(0); }

}  // namespace ndtune
