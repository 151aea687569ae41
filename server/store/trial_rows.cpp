#include "server/store/trial_rows.h"

#include <algorithm>

#include "tuner/base/error.h"
#include "tuner/model/settings.h"

namespace ndtune {

TrialRows::TrialRows(std::int64_t job, const Manifest& manifest, const Size& size)
    : job_(job), manifest_(manifest), size_(format_size(size, manifest)) {}

std::string TrialRows::key(const Config& config) const {
  return dump_json(write_config(config, manifest_));
}

void TrialRows::mark_launching(Sql& sql, const Config& config) const {
  execute(sql, "INSERT OR IGNORE INTO trials (job, size, config) VALUES (?, ?, ?)", job_, size_,
          key(config));
}

void TrialRows::unmark(Sql& sql, const Config& config) const {
  execute(sql, "DELETE FROM trials WHERE job = ? AND size = ? AND config = ? AND outcome IS NULL",
          job_, size_, key(config));
}

void TrialRows::save(Sql& sql, const Trial& trial) const {
  if (!elapsed_before_) {
    auto row =
        select(sql, "SELECT max(elapsed) FROM trials WHERE job = ? AND size = ?", job_, size_);
    row.executeStep();
    elapsed_before_ = Seconds(row.getColumn(0).getDouble());
  }
  const Seconds elapsed = *elapsed_before_ + (std::chrono::steady_clock::now() - start_);
  execute(sql,
          "INSERT INTO trials VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) "
          "ON CONFLICT DO UPDATE SET outcome = ?4, time_us = ?5, own_local_bytes = ?6, "
          "detail = ?7, elapsed = iif(outcome IS NULL, ?8, elapsed)",
          job_, size_, key(trial.config), outcome_name(trial.outcome), trial.time_us,
          trial.own_local_bytes, trial.detail, elapsed.count());
}

std::vector<Trial> TrialRows::where(Sql& sql, const std::string& rest) const {
  std::vector<Trial> trials;
  auto row = select(sql,
                    "SELECT config, outcome, time_us, own_local_bytes, detail FROM trials "
                    "WHERE job = ? AND size = ? AND outcome IS NOT NULL " +
                        rest,
                    job_, size_);
  while (row.executeStep()) {
    const auto outcome =
        std::ranges::find(kOutcomeNames, row.getColumn(1).getString()) - kOutcomeNames.begin();
    trials.push_back({read_config(Field(json_column(row, 0), "a stored trial"), manifest_),
                      static_cast<Outcome>(outcome), row.getColumn(2).getDouble(),
                      row.getColumn(3).getInt64(), row.getColumn(4).getString()});
  }
  return trials;
}

std::vector<Trial> TrialRows::load(Sql& sql, std::int64_t offset, std::int64_t limit) const {
  return where(sql, fmt::format("ORDER BY rowid LIMIT {} OFFSET {}", limit, offset));
}

Json TrialRows::timeline(Sql& sql, std::int64_t offset, std::int64_t limit,
                         bool with_detail) const {
  Json list = Json::array();
  auto row = select(sql, R"(
    SELECT config, outcome, time_us, round(elapsed, 4), iif(?5, detail, '') FROM trials
      WHERE rowid IN (SELECT rowid FROM trials WHERE job = ?1 AND size = ?2 AND outcome IS NOT NULL
                        ORDER BY rowid LIMIT ?3 OFFSET ?4)
      ORDER BY rowid)",
                    job_, size_, limit, offset, with_detail ? 1 : 0);
  while (row.executeStep()) {
    Json& json = list.emplace_back(json_column(row, 0));
    json["outcome"] = row.getColumn(1).getString();
    if (json["outcome"] == outcome_name(Outcome::ok))
      json["time_us"] = row.getColumn(2).getDouble();
    if (!row.isColumnNull(3)) json["elapsed"] = row.getColumn(3).getDouble();
    if (row.getColumn(4).getBytes() > 0) json["detail"] = row.getColumn(4).getString();
  }
  return list;
}

std::vector<Trial> TrialRows::first_failures(Sql& sql) const {
  // SQLite takes the other columns from the row that holds the minimum.
  return where(sql, "AND outcome != 'ok' GROUP BY outcome HAVING min(rowid) ORDER BY min(rowid)");
}

std::optional<Trial> TrialRows::fastest(Sql& sql) const {
  std::vector<Trial> found = where(sql, "AND outcome = 'ok' ORDER BY time_us LIMIT 1");
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

OutcomeCounts TrialRows::count(Sql& sql) const {
  OutcomeCounts counts{};
  auto row = select(sql,
                    "SELECT outcome, count(*) FROM trials WHERE job = ? AND size = ? AND outcome "
                    "IS NOT NULL GROUP BY 1",
                    job_, size_);
  while (row.executeStep()) {
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (row.getColumn(0).getString() == kOutcomeNames[i]) counts[i] = row.getColumn(1).getInt64();
    }
  }
  return counts;
}

}  // namespace ndtune
