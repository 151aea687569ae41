#pragma once

#include <SQLiteCpp/SQLiteCpp.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>
#include <string_view>

#include "tuner/base/json.h"

namespace ndtune {

/// A connection inside a transaction. The functions of this folder take one.
using Sql = SQLite::Database;

enum class Durability : std::uint8_t {
  synced,    ///< on the disk when `write` returns: for whatever is acknowledged
  buffered,  ///< survives a kill but perhaps not a power cut: for trials, which come by the
             ///< thousand
};

/// The disk is full or failing, or the file may not be written. Nothing was changed.
class Unwritable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The SQLite file, migrated to the current schema. One that cannot be written can still be read.
/// Thread-safe; on a local disk, a read never waits for a write. Failures throw Unwritable or
/// std::runtime_error, naming the file, and change nothing.
class Database {
 public:
  explicit Database(const std::filesystem::path& file);

  /// Runs `work` in one transaction, which an exception rolls back.
  void write(const std::function<void(Sql&)>& work, Durability durability = Durability::synced);

  /// Rebuilds the file and empties the log, so that neither holds anything that was deleted.
  void scrub();

  /// Runs `work` on one snapshot.
  template <typename Work>
  auto read(Work work) {
    std::optional<std::invoke_result_t<Work, Sql&>> result;
    with_reader([&](Sql& sql) { result.emplace(work(sql)); });
    return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access): set, or an exception
  }

  /// Why the last write failed, if it did.
  [[nodiscard]] std::string trouble() const;

 private:
  void with_reader(const std::function<void(Sql&)>& work);
  void transact(Sql& sql, const char* begin, const std::function<void(Sql&)>& work) const;
  [[nodiscard]] std::unique_ptr<Sql> connect(bool to_write) const;
  void migrate();

  std::filesystem::path file_;
  std::mutex write_mutex_;
  std::unique_ptr<Sql> writer_;  ///< null if the file is read-only
  Durability durability_ = Durability::synced;
  mutable std::mutex readers_mutex_;
  std::string trouble_;  ///< under that mutex too
  std::vector<std::unique_ptr<Sql>> idle_readers_;
};

/// A connection that changes nothing, even where SQLite cannot make its side files.
std::unique_ptr<Sql> open_to_read(const std::filesystem::path& file);
/// How many migrations it has had. Throws if it is another program's, or a newer ndtune's.
std::size_t format_of(Sql& sql, const std::filesystem::path& file);
/// Throws the error again, with the file's name and what to do.
[[noreturn]] void explain(const SQLite::Exception& error, const std::filesystem::path& file);

/// A statement with `values` bound to its parameters. Iterate with `executeStep`.
template <typename... Values>
SQLite::Statement select(Sql& sql, const std::string& text, const Values&... values) {
  SQLite::Statement statement(sql, text);
  [[maybe_unused]] int index = 0;
  (statement.bind(++index, values), ...);
  return statement;
}

/// Returns the number of rows changed.
template <typename... Values>
int execute(Sql& sql, const std::string& text, const Values&... values) {
  return select(sql, text, values...).exec();
}

/// A column that holds JSON which we wrote.
Json json_column(const SQLite::Statement& row, int column);

}  // namespace ndtune
