#include "server/store/device_rows.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "tuner/model/device_model.h"

namespace ndtune {
namespace {

std::vector<Device> read_devices(SQLite::Statement row) {
  std::vector<Device> devices;
  while (row.executeStep())
    devices.push_back(read_device(Field(json_column(row, 0), "a stored device")));
  return devices;
}

void move_rows(Sql& sql, const std::string& from, const std::string& to) {
  execute(sql, R"(
    DELETE FROM best AS ours WHERE device = ?2 AND EXISTS (
      SELECT 1 FROM best WHERE device = ?1 AND version = ours.version AND size = ours.size
        AND (coalesce(result ->> 'pinned', 0), result ->> 'at') >
            (coalesce(ours.result ->> 'pinned', 0), ours.result ->> 'at')))",
          from, to);
  for (const char* table : {"best", "history", "imported_trials", "jobs", "schedules"}) {
    execute(sql, fmt::format("UPDATE OR IGNORE {} SET device = ? WHERE device = ?", table), to,
            from);
    execute(sql, fmt::format("DELETE FROM {} WHERE device = ?", table), from);
  }
  execute(sql, "DELETE FROM revisions WHERE device = ?", from);
  execute(sql, "UPDATE best SET result = result WHERE device = ?", to);  // renews the revisions
  execute(sql, "DELETE FROM devices WHERE id = ?", from);
}

}  // namespace

void save_device(Sql& sql, const Device& device) {
  execute(sql, "INSERT INTO devices VALUES (?1, ?2) ON CONFLICT DO UPDATE SET description = ?2",
          device.id, dump_json(write_device(device)));
}

std::vector<Device> load_devices(Sql& sql) {
  return read_devices(select(sql, "SELECT description FROM devices ORDER BY id"));
}

bool has_split_models(const std::vector<Device>& devices) {
  std::set<std::string> models;
  for (const Device& device : devices) models.insert(device_id(device));
  return models.size() < devices.size();
}

void join_split_models(Sql& sql) {
  std::map<std::string, Device> models;
  for (const Device& device : read_devices(select(sql, R"(
    SELECT description FROM devices
      ORDER BY (SELECT max(result ->> 'at') FROM best WHERE device = id) DESC, rowid DESC)"))) {
    const auto [entry, first] = models.try_emplace(device_id(device), device);
    if (first) continue;
    Device& kept = entry->second;
    move_rows(sql, device.id, kept.id);
    kept = unite(kept, device, kept.id);
    save_device(sql, kept);
  }
}

}  // namespace ndtune
