#include "server/store/result_rows.h"

#include "tuner/base/error.h"
#include "tuner/exchange/archive.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

std::vector<std::string> first_column(SQLite::Statement row) {
  std::vector<std::string> texts;
  while (row.executeStep()) texts.push_back(row.getColumn(0).getString());
  return texts;
}

/// One row of `best`, with its history.
class Slot {
 public:
  Slot(Sql& sql, const Subject& subject, const Size& size)
      : sql_(sql), subject_(subject), size_(format_size(size, subject.kernel.manifest)) {
    if (auto row =
            query("SELECT result, entry FROM best WHERE version = ? AND device = ? AND size = ?");
        row.executeStep()) {
      current = result_column(row, 0, subject.kernel.manifest);
      entry = row.getColumn(1).getInt64();
    }
  }

  /// The first three parameters are the version, the device and the size.
  template <typename... Values>
  SQLite::Statement query(const std::string& text, const Values&... values) {
    return select(sql_, text, subject_.kernel.version, subject_.device, size_, values...);
  }

  std::int64_t log(const char* cause, const Result& result) {
    query("INSERT INTO history (version, device, size, cause, result) VALUES (?, ?, ?, ?, ?)",
          cause, text_of(result))
        .exec();
    return sql_.getLastInsertRowid();
  }

  void store(const Result& result) {
    query(
        "INSERT INTO best (version, device, size, result, entry) VALUES (?1, ?2, ?3, ?4, ?5) "
        "ON CONFLICT DO UPDATE SET result = ?4, entry = ?5",
        text_of(result), entry)
        .exec();
  }

  [[noreturn]] void missing(std::string_view what) const {
    fail(Fault::not_found, "{} has {} at {} on {}", subject_.kernel.manifest.name, what, size_,
         subject_.device);
  }

  std::optional<Result> current;
  std::int64_t entry = 0;

 private:
  [[nodiscard]] std::string text_of(const Result& result) const {
    return dump_json(write_result(result, subject_.kernel.manifest));
  }

  Sql& sql_;
  const Subject& subject_;
  std::string size_;
};

/// A pin is on the winner of the own source, since a variant lapses when its code is replaced.
bool same_own_winner(const Result& a, const Result& b) {
  const Finalist* first = a.own_winner();
  const Finalist* second = b.own_winner();
  return first != nullptr && second != nullptr ? first->config == second->config : first == second;
}

}  // namespace

Result result_column(const SQLite::Statement& row, int column, const Manifest& manifest) {
  try {
    Result result = read_result(Field(json_column(row, column), "it"), manifest);
    if (result.at > latest_credible_date()) result.at = Timestamp();
    return result;
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("a stored result of {} is damaged ({}); restore a backup",
                                         manifest.name, error.what()));
  }
}

bool same_winners(const Result& a, const Result& b) {
  return same_own_winner(a, b) &&
         (a.finalists.empty() || a.finalists.front().config == b.finalists.front().config);
}

std::optional<Result> load_result(Sql& sql, const Subject& subject, const Size& size) {
  return Slot(sql, subject, size).current;
}

std::vector<std::int64_t> load_sizes(Sql& sql, const Subject& subject) {
  std::vector<std::int64_t> values;
  auto row = select(sql, "SELECT size FROM best WHERE version = ? AND device = ?",
                    subject.kernel.version, subject.device);
  while (row.executeStep())
    std::ranges::copy(parse_size(row.getColumn(0).getText(), subject.kernel.manifest),
                      std::back_inserter(values));
  return values;
}

void visit_results_with_faults(Sql& sql, const Subject& subject,
                               const std::function<void(const Result&)>& visit) {
  auto row = select(sql, R"(
    SELECT result FROM best INDEXED BY best_with_faults WHERE version = ? AND device = ?
      AND (result ->> 'unportable' != '[]' OR result ->> 'default_fails'))",
                    subject.kernel.version, subject.device);
  while (row.executeStep()) visit(result_column(row, 0, subject.kernel.manifest));
}

std::vector<std::string> sizes_older_than(Sql& sql, const std::string& version,
                                          const std::string& device, Timestamp at) {
  return first_column(select(sql, R"(
    SELECT size FROM best WHERE version = ?1 AND device = ?2 AND result ->> 'at' > ?4 UNION ALL
    SELECT * FROM (SELECT size FROM best WHERE version = ?1 AND device = ?2 AND result ->> 'at' <= ?3
                     ORDER BY result ->> 'at' LIMIT ?5) LIMIT ?5)",
                             version, device, format_timestamp(at),
                             format_timestamp(latest_credible_date()), kMostSizesListed));
}

std::vector<std::string> stale_sizes(Sql& sql, const std::string& version, const Device& device) {
  // Two ranges, since an index is of no use for !=.
  return first_column(select(sql, R"(
    SELECT size FROM best WHERE version = ?1 AND device = ?2 AND result ->> 'driver' < ?3 UNION ALL
    SELECT size FROM best WHERE version = ?1 AND device = ?2 AND result ->> 'driver' > ?3 LIMIT ?4)",
                             version, device.id, device.driver, kMostSizesListed));
}

std::vector<std::string> sizes_from_older_releases(Sql& sql, const Subject& subject) {
  return first_column(select(sql, R"(
    SELECT size FROM best WHERE version = ? AND device = ?
      AND (coalesce(result ->> 'checks', 0) < ?
        OR (result -> '$.rewritten.finalists[0]' IS NOT NULL
          AND result -> '$.rewritten.finalists[0].rewrite.code_hash' IS NULL)))",
                             subject.kernel.version, subject.device, Result::kChecks));
}

void save_result(Sql& sql, const Subject& subject, Result result,
                 std::optional<std::int64_t> search, const Result* seen) {
  Slot slot(sql, subject, result.size);
  if (const auto& current = slot.current) {
    const bool pin_was_checked =
        seen != nullptr && seen->pinned && same_own_winner(*seen, *current);
    if (current->pinned && !pin_was_checked && !same_own_winner(*current, result)) return;
    result.pinned = current->pinned && same_own_winner(*current, result);
  }
  if (!slot.current || !same_winners(*slot.current, result)) slot.entry = slot.log("tuned", result);
  slot.store(result);
  if (search)
    slot.query("UPDATE best SET search = ?4 WHERE version = ?1 AND device = ?2 AND size = ?3",
               *search)
        .exec();
}

std::vector<HistoryEntry> load_history(Sql& sql, const Subject& subject,
                                       const std::optional<Size>& size, std::int64_t before,
                                       std::int64_t limit) {
  std::vector<HistoryEntry> entries;
  auto row = select(sql,
                    "SELECT id, cause, at, result FROM history WHERE version = ?1 AND device = ?2 "
                    "AND (?3 = '' OR size = ?3) AND id < ?4 ORDER BY id DESC LIMIT ?5",
                    subject.kernel.version, subject.device,
                    size ? format_size(*size, subject.kernel.manifest) : "", before, limit);
  while (row.executeStep()) {
    entries.push_back({row.getColumn(0).getInt64(), row.getColumn(1).getString(),
                       Timestamp(std::chrono::seconds(row.getColumn(2).getInt64())),
                       result_column(row, 3, subject.kernel.manifest)});
  }
  return entries;
}

void set_pinned(Sql& sql, const Subject& subject, const Size& size, bool pinned) {
  Slot slot(sql, subject, size);
  if (!slot.current || slot.current->finalists.empty()) slot.missing("no winner yet");
  if (std::exchange(slot.current->pinned, pinned) == pinned) return;
  slot.log(pinned ? "pinned" : "unpinned", *slot.current);
  slot.store(*slot.current);
}

void roll_back(Sql& sql, const Subject& subject, const Size& size, std::optional<std::int64_t> to) {
  Slot slot(sql, subject, size);
  auto row = slot.query(
      fmt::format(
          "SELECT id, result FROM history WHERE version = ? AND device = ? AND size = ? AND {} "
          "AND result ->> 'verdict' = 'verified' ORDER BY id DESC LIMIT 1",
          to ? "id = ?" : "cause = 'tuned' AND id < ?"),
      to.value_or(slot.entry));
  if (!row.executeStep())
    slot.missing(to ? fmt::format("no verified history entry {}", *to) : "no earlier winner");
  Result result = result_column(row, 1, subject.kernel.manifest);
  result.pinned = true;  // or the next retune would undo this
  slot.entry = row.getColumn(0).getInt64();
  slot.log("rolled_back", result);
  slot.store(result);
}

}  // namespace ndtune
