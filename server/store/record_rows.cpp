#include "server/store/record_rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/store/kernel_rows.h"
#include "server/store/result_rows.h"
#include "server/store/trial_rows.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

constexpr std::int64_t kMostTrials = 4096;
constexpr std::int64_t kMostHistory = 1000;
constexpr std::string_view kSlot = "version = ?1 AND device = ?2 AND size = ?3";

/// A statement about one version, device and size that is prepared once for many.
class SlotStatement {
 public:
  SlotStatement(Sql& sql, const Kernel& kernel, std::string text)
      : sql_(sql), kernel_(kernel), text_(std::move(text)) {}

  template <typename... Values>
  SQLite::Statement& operator()(const Record& record, const Values&... values) {
    if (!statement_) statement_ = std::make_unique<SQLite::Statement>(sql_, text_);
    statement_->reset();
    statement_->bind(1, kernel_.version);
    statement_->bind(2, record.device.id);
    statement_->bind(3, format_size(record.result.size, kernel_.manifest));
    [[maybe_unused]] int index = 3;
    (statement_->bind(++index, values), ...);
    return *statement_;
  }

 private:
  Sql& sql_;
  const Kernel& kernel_;
  std::string text_;
  std::unique_ptr<SQLite::Statement> statement_;
};

class Merger {
 public:
  Merger(Sql& sql, const Kernel& kernel)
      : sql_(sql),
        manifest_(kernel.manifest),
        held_(sql, kernel, fmt::format("SELECT result, entry FROM best WHERE {}", kSlot)),
        logged_(
            sql, kernel,
            fmt::format("SELECT id, cause, at, result FROM history WHERE {} ORDER BY id", kSlot)),
        log_(sql, kernel,
             "INSERT INTO history (version, device, size, cause, at, result) VALUES (?, ?, ?, ?, "
             "?, ?)"),
        store_(
            sql, kernel,
            "INSERT INTO best (version, device, size, result, entry) VALUES (?1, ?2, ?3, ?4, ?5) "
            "ON CONFLICT DO UPDATE SET result = ?4, entry = ?5"),
        forget_search_(sql, kernel, fmt::format("UPDATE best SET search = NULL WHERE {}", kSlot)),
        store_trials_(sql, kernel, "INSERT OR REPLACE INTO imported_trials VALUES (?, ?, ?, ?)") {}

  bool merge(const Record& record, const std::string& driver, MergeCounts& counts) {
    const std::string text = text_of(record.result);
    std::int64_t entry = 0;
    if (SQLite::Statement& row = held_(record); row.executeStep()) {
      const Result held = result_column(row, 0, manifest_);
      if (!supersedes(record.result, held, driver)) {
        ++(text_of(held) == text ? counts.unchanged : counts.kept);
        return false;
      }
      if (same_winners(held, record.result)) entry = row.getColumn(1).getInt64();
    }
    entry = merge_history(record, entry);
    if (entry == 0) entry = log(record, "tuned", record.result.at, text);
    store_(record, text, entry).exec();
    if (!record.trials.empty()) {
      store_trials_(record, dump_json(write_trials(record.trials, manifest_))).exec();
      forget_search_(record).exec();
    }
    ++counts.stored;
    return true;
  }

 private:
  [[nodiscard]] std::string text_of(const Result& result) const {
    return dump_json(write_result(result, manifest_));
  }

  std::int64_t log(const Record& record, const std::string& cause, Timestamp at,
                   const std::string& text) {
    log_(record, cause, at.time_since_epoch().count(), text).exec();
    return sql_.getLastInsertRowid();
  }

  /// Adds the entries that are not here yet. Returns the id of the current one, or else `current`.
  std::int64_t merge_history(const Record& record, std::int64_t current) {
    if (record.history.empty()) return current;
    std::multimap<std::tuple<std::string, std::int64_t, std::string>, std::int64_t> known;
    for (SQLite::Statement& row = logged_(record); row.executeStep();) {
      known.emplace(std::tuple(row.getColumn(1).getString(), row.getColumn(2).getInt64(),
                               text_of(result_column(row, 3, manifest_))),
                    row.getColumn(0).getInt64());
    }
    for (const PastResult& past : record.history) {
      const std::string text = text_of(past.result);
      const auto [first, end] =
          known.equal_range({past.cause, past.at.time_since_epoch().count(), text});
      const std::int64_t id =
          first != end ? known.extract(first).mapped() : log(record, past.cause, past.at, text);
      if (past.current) current = id;
    }
    return current;
  }

  Sql& sql_;
  const Manifest& manifest_;
  SlotStatement held_;
  SlotStatement logged_;
  SlotStatement log_;
  SlotStatement store_;
  SlotStatement forget_search_;
  SlotStatement store_trials_;
};

std::vector<PastResult> read_history(SQLite::Statement& row, std::int64_t current,
                                     const Manifest& manifest) {
  std::vector<PastResult> history;
  while (row.executeStep()) {
    history.push_back({row.getColumn(1).getString(),
                       Timestamp(std::chrono::seconds(row.getColumn(2).getInt64())),
                       result_column(row, 3, manifest), row.getColumn(0).getInt64() == current});
  }
  std::ranges::reverse(history);
  return history;
}

}  // namespace

std::shared_ptr<const Kernel> find_version(Sql& sql, const std::string& version) {
  if (!select(sql, "SELECT 1 FROM kernel_versions WHERE version = ?", version).executeStep())
    return nullptr;
  return std::make_shared<Kernel>(load_kernel(sql, version));
}

std::string visit_records(Sql& sql, const Kernel& kernel, const RecordQuery& query,
                          const std::function<bool(const Record&)>& visit,
                          std::vector<std::string>* left_out) {
  const Manifest& manifest = kernel.manifest;
  SlotStatement history(
      sql, kernel,
      fmt::format("SELECT id, cause, at, result FROM history WHERE {} ORDER BY id DESC LIMIT {}",
                  kSlot, kMostHistory));
  SlotStatement imported(sql, kernel,
                         fmt::format("SELECT trials FROM imported_trials WHERE {}", kSlot));
  const std::vector<std::string_view> after = split(query.after, '/');
  auto row =
      select(sql, R"(
    SELECT device, size, result, entry, search, description FROM best JOIN devices ON id = device
      WHERE version = ?1 AND (device, size) > (max(?2, ?3), ?4) AND device <= iif(?2 = '', char(127), ?2)
      ORDER BY device, size)",
             kernel.version, query.device, std::string(after.front()), std::string(after.back()));
  Device device;
  while (row.executeStep()) {
    if (device.id != row.getColumn(0).getString())
      device = read_device(Field(json_column(row, 5), "a stored device"));
    Record record{device, result_column(row, 2, manifest)};
    drop_illegal_rivals(record, manifest);
    if (const std::string why = objection_to(record, manifest); !why.empty()) {
      if (left_out != nullptr) {
        left_out->push_back(fmt::format("{} at {} on {}: {}", manifest.name,
                                        row.getColumn(1).getString(), device.id, why));
      }
      continue;
    }
    if (query.history)
      record.history = read_history(history(record), row.getColumn(3).getInt64(), manifest);
    if (query.trials && !row.isColumnNull(4)) {
      record.trials = TrialRows(row.getColumn(4).getInt64(), manifest, record.result.size)
                          .load(sql, 0, kMostTrials);
    } else if (query.trials) {
      if (SQLite::Statement& found = imported(record); found.executeStep())
        record.trials = read_trials(Field(json_column(found, 0), "stored trials"), manifest);
    }
    if (!visit(record)) return device.id + "/" + row.getColumn(1).getString();
  }
  return {};
}

std::vector<const Record*> merge_records(Sql& sql, const KernelArchive& archive,
                                         const std::vector<Device>& present, MergeCounts& counts) {
  Merger merger(sql, archive.package.kernel);
  std::vector<const Record*> stored;
  for (const Record& record : archive.records) {
    const auto here = std::ranges::find(present, record.device.id, &Device::id);
    if (merger.merge(record, here != present.end() ? here->driver : "", counts))
      stored.push_back(&record);
  }
  return stored;
}

Revisions load_revisions(Sql& sql, const std::string& device) {
  Revisions revisions;
  for (auto row = select(sql, "SELECT version, stamp FROM revisions WHERE device = ?", device);
       row.executeStep();) {
    revisions.emplace_hint(revisions.end(), row.getColumn(0).getString(),
                           row.getColumn(1).getInt64());
  }
  return revisions;
}

std::int64_t sum_revisions(Sql& sql, const std::string& device) {
  auto row = select(sql, "SELECT sum(stamp) FROM revisions WHERE device = ?", device);
  row.executeStep();
  return row.getColumn(0).getInt64();
}

Json write_revisions(const Revisions& revisions) {
  Json list = Json::array();
  for (const auto& [version, stamp] : revisions)
    list.push_back({{"version", version}, {"stamp", stamp}});
  return list;
}

Revisions read_revisions(const Field& field) {
  Revisions revisions;
  for (const Field& item : field.items())
    revisions[item["version"].text()] = item["stamp"].integer();
  return revisions;
}

}  // namespace ndtune
