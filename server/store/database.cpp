#include "server/store/database.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include "embedded/migrations.h"
#include "tuner/base/network_folder.h"

namespace ndtune {
namespace {

constexpr int kApplicationId = 0x6E647475;  // "ndtu"
/// How long to wait for another process that holds the database, and how often to look.
constexpr int kBusyMs = 10'000;
constexpr int kBusyPollMs = 10;
/// The write-ahead log is cut back to this, so that one large import does not keep its disk space.
constexpr int kLogBytesKept = 16 << 20;
constexpr std::size_t kMostIdleReaders = 4;

}  // namespace

std::unique_ptr<Sql> open_to_read(const std::filesystem::path& file) {
  try {
    auto sql = std::make_unique<Sql>(file.string(), SQLite::OPEN_READONLY, kBusyMs);
    sql->exec("PRAGMA user_version");
    return sql;
  } catch (const SQLite::Exception&) {
    // With an empty log or none, the file alone is whole.
    for (const char* log : {"-wal", "-journal"}) {
      std::error_code missing;
      if (std::filesystem::file_size(file.string() + log, missing) > 0 && !missing) throw;
    }
  }
  std::string uri = "file:";
  for (const unsigned char c : file.string()) uri += c == '/' ? "/" : fmt::format("%{:02X}", c);
  return std::make_unique<Sql>(uri + "?immutable=1", SQLite::OPEN_READONLY | SQLite::OPEN_URI);
}

std::size_t format_of(Sql& sql, const std::filesystem::path& file) {
  const int version = sql.execAndGet("PRAGMA user_version").getInt();
  if (sql.execAndGet("PRAGMA application_id").getInt() != kApplicationId &&
      sql.execAndGet("SELECT count(*) FROM sqlite_schema").getInt() > 0) {
    throw std::runtime_error(file.string() + " is another program's database; use another --state");
  }
  if (version > std::ssize(embedded::migrations())) {
    throw std::runtime_error(
        fmt::format("{} has format {}, from a newer ndtune; this one reads up to {}. "
                    "Upgrade, or use another --state",
                    file.string(), version, embedded::migrations().size()));
  }
  return static_cast<std::size_t>(version);
}

void explain(const SQLite::Exception& error, const std::filesystem::path& file) {
  const int code = error.getErrorCode();
  const std::string problem = fmt::format("{}: {}", file.string(), error.what());
  if (code == SQLITE_FULL || code == SQLITE_IOERR)
    throw Unwritable(problem + "; check the disk and its free space");
  if (code == SQLITE_READONLY || code == SQLITE_CANTOPEN)
    throw Unwritable(problem + "; check the permissions of its folder");
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
  throw std::runtime_error(problem +
                           (damaged ? "; restore a backup, or move it away to start afresh" : ""));
}

Database::Database(const std::filesystem::path& file) : file_(file) {
  // It holds source text. SQLite gives its side files the same mode, and reports any failure.
  mknod(file.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0);
  try {
    writer_ = connect(true);
    migrate();
  } catch (const Unwritable& error) {
    writer_.reset();
    trouble_ = error.what();
    std::error_code missing;
    if (std::filesystem::file_size(file, missing) == 0 || missing ||
        read([&](Sql& sql) { return format_of(sql, file); }) < embedded::migrations().size())
      throw;
  }
}

std::unique_ptr<Sql> Database::connect(bool to_write) const {
  try {
    if (!to_write && !writer_) return open_to_read(file_);
    auto sql = std::make_unique<Sql>(file_.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE,
                                     kBusyMs);
    sql->exec("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = " +
              std::to_string(kLogBytesKept));
    return sql;
  } catch (const SQLite::Exception& error) {
    explain(error, file_);
  }
}

std::string Database::trouble() const {
  const std::scoped_lock lock(readers_mutex_);
  return trouble_;
}

void Database::migrate() {
  const auto& migrations = embedded::migrations();
  std::size_t found = 0;
  transact(*writer_, "BEGIN", [&](Sql& sql) { found = format_of(sql, file_); });
  // A restored backup comes with a rollback journal. That is also the right one on a network file
  // system, where the log's shared memory does not work.
  const char* journal =
      is_on_network(file_) ? "PRAGMA journal_mode = DELETE" : "PRAGMA journal_mode = WAL";
  // Two processes that switch a file at once are not made to wait for each other.
  const auto give_up = std::chrono::steady_clock::now() + std::chrono::milliseconds(kBusyMs);
  while (writer_->tryExec(journal) == SQLITE_BUSY && std::chrono::steady_clock::now() < give_up)
    sqlite3_sleep(kBusyPollMs);
  if (found == migrations.size()) return;

  write([&](Sql& sql) {
    for (std::size_t next = format_of(sql, file_); next < migrations.size(); ++next) {
      sql.exec(std::string(migrations[next].content));
    }
    sql.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId,
                         migrations.size()));
  });
}

void Database::transact(Sql& sql, const char* begin, const std::function<void(Sql&)>& work) const {
  try {
    sql.exec(begin);
    work(sql);
    sql.exec("COMMIT");
  } catch (const SQLite::Exception& error) {
    sql.tryExec("ROLLBACK");
    explain(error, file_);
  } catch (...) {
    sql.tryExec("ROLLBACK");
    throw;
  }
}

void Database::write(const std::function<void(Sql&)>& work, Durability durability) {
  const std::scoped_lock lock(write_mutex_);
  if (!writer_) throw Unwritable(trouble());
  if (durability != durability_) {
    writer_->exec(durability == Durability::synced ? "PRAGMA synchronous = FULL"
                                                   : "PRAGMA synchronous = NORMAL");
    durability_ = durability;
  }
  const auto note = [&](const char* problem) {
    const std::scoped_lock noting(readers_mutex_);
    trouble_ = problem;
  };
  try {
    const int before = writer_->getTotalChanges();
    transact(*writer_, "BEGIN IMMEDIATE", work);
    if (writer_->getTotalChanges() != before) note("");
  } catch (const Unwritable& error) {
    note(error.what());
    throw;
  }
}

void Database::scrub() {
  const std::scoped_lock lock(write_mutex_);
  if (!writer_) throw Unwritable(trouble());
  try {
    writer_->exec("VACUUM");
    if (writer_->execAndGet("PRAGMA wal_checkpoint(TRUNCATE)").getInt() != 0)
      throw std::runtime_error(file_.string() +
                               " is being read, so its log still holds deleted data; try again");
  } catch (const SQLite::Exception& error) {
    explain(error, file_);
  }
}

void Database::with_reader(const std::function<void(Sql&)>& work) {
  std::unique_lock lock(readers_mutex_);
  std::unique_ptr<Sql> reader;
  if (!idle_readers_.empty()) {
    reader = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  lock.unlock();
  if (!reader) reader = connect(false);
  transact(*reader, "BEGIN", work);
  lock.lock();
  if (idle_readers_.size() < kMostIdleReaders) idle_readers_.push_back(std::move(reader));
}

Json json_column(const SQLite::Statement& row, int column) {
  return Json::parse(row.getColumn(column).getText());
}

}  // namespace ndtune
