#include "server/store/overview_rows.h"

#include "tuner/base/error.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

Json number_or_null(const SQLite::Statement& row, int column) {
  return row.isColumnNull(column) ? Json() : Json(row.getColumn(column).getDouble());
}

std::int64_t count(SQLite::Statement row) {
  row.executeStep();
  return row.getColumn(0).getInt64();
}

}  // namespace

Json summarize_devices(Sql& sql, const std::string& version) {
  Json list = Json::array();
  auto row = select(sql, R"(
    WITH drivers AS MATERIALIZED (SELECT id, description ->> 'driver' AS driver FROM devices)
    SELECT device, count(*), sum(result ->> 'driver' != driver), sum(result ->> 'pinned'),
           sum(result ->> 'verdict' = 'unverified'), sum(result ->> 'verdict' = 'broken'),
           min(result ->> 'at'),
           min(1.0 * (result ->> 'default_time_us') / (result ->> '$.finalists[0].time_us')),
           max(1.0 * (result ->> 'default_time_us') / (result ->> '$.finalists[0].time_us')),
           max(iif(result ->> '$.rewritten.wins', 1.0 * (result ->> '$.rewritten.default_time_us')
                     / (result ->> '$.rewritten.finalists[0].time_us'), NULL))
      FROM best CROSS JOIN drivers ON drivers.id = device WHERE version = ? GROUP BY device)",
                    version);
  while (row.executeStep()) {
    list.push_back({{"device", row.getColumn(0).getString()},
                    {"results", row.getColumn(1).getInt64()},
                    {"stale", row.getColumn(2).getInt64()},
                    {"pinned", row.getColumn(3).getInt64()},
                    {"unverified", row.getColumn(4).getInt64()},
                    {"broken", row.getColumn(5).getInt64()},
                    {"oldest_at", row.getColumn(6).getString()},
                    {"least_speed_up", number_or_null(row, 7)},
                    {"most_speed_up", number_or_null(row, 8)},
                    {"rewritten_speed_up", number_or_null(row, 9)}});
  }
  return list;
}

Json summarize_kernels(Sql& sql, const std::string& filter, Page page) {
  const std::string matching = " FROM kernels WHERE instr(lower(name), lower(?))";
  Json list = Json::array();
  auto row =
      select(sql, "SELECT name, origin, version" + matching + " ORDER BY name LIMIT ? OFFSET ?",
             filter, page.limit, page.offset);
  while (row.executeStep()) {
    list.push_back({{"name", row.getColumn(0).getString()},
                    {"origin", row.getColumn(1).getString()},
                    {"devices", summarize_devices(sql, row.getColumn(2).getString())}});
  }
  return {{"total", count(select(sql, "SELECT count(*)" + matching, filter))},
          {"kernels", std::move(list)}};
}

Json list_results(Sql& sql, const std::string& version, const std::string& device, Page page) {
  const std::string matching = " FROM best WHERE version = ?1 AND (?2 = '' OR device = ?2)";
  // Of two sizes, the one with fewer digits is the smaller. Only the page's rows are read.
  const std::string order = " ORDER BY device, length(size), size";
  Json list = Json::array();
  auto row = select(sql,
                    "SELECT device, size, result ->> 'driver' != description ->> 'driver', result "
                    "FROM best JOIN devices ON id = device WHERE best.rowid IN (SELECT rowid" +
                        matching + order + " LIMIT ?3 OFFSET ?4)" + order,
                    version, device, page.limit, page.offset);
  while (row.executeStep()) {
    list.push_back({{"device", row.getColumn(0).getString()},
                    {"size", row.getColumn(1).getString()},
                    {"stale", row.getColumn(2).getInt() != 0},
                    {"result", json_column(row, 3)}});
  }
  return {{"total", count(select(sql, "SELECT count(*)" + matching, version, device))},
          {"results", std::move(list)}};
}

ResultOrigin load_result_origin(Sql& sql, const Subject& subject, const Size& size) {
  const std::string size_text = format_size(size, subject.kernel.manifest);
  auto row = select(sql, R"(
    SELECT result, coalesce(iif(result ->> 'verdict' = 'broken', NULL, search), (
        SELECT id FROM jobs WHERE jobs.version = ?1 AND jobs.device = ?2
          AND EXISTS (SELECT 1 FROM trials WHERE job = id AND trials.size = ?3)
          ORDER BY id DESC LIMIT 1))
      FROM best WHERE version = ?1 AND device = ?2 AND size = ?3)",
                    subject.kernel.version, subject.device, size_text);
  if (!row.executeStep()) {
    fail(Fault::not_found, "{} has no result at {} on {}; tune it first",
         subject.kernel.manifest.name, size_text, subject.device);
  }
  return {json_column(row, 0),
          row.isColumnNull(1) ? std::nullopt : std::optional(row.getColumn(1).getInt64())};
}

}  // namespace ndtune
