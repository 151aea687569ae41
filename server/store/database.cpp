#include "server/store/database.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include "embedded/migrations.h"

namespace ndtune {
namespace {

constexpr int kApplicationId = 0x6E647475;  // "ndtu"
constexpr int kBusyMs = 10'000;
constexpr std::size_t kMostIdleReaders = 4;

}  // namespace

Database::Database(const std::filesystem::path& file) : file_(file) {
  // It holds source text. SQLite gives its side files the same mode, and reports any failure.
  mknod(file.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0);
  try {
    writer_ = connect();
    migrate();
  } catch (const SQLite::Exception& error) {
    explain(error);
  }
}

std::unique_ptr<Sql> Database::connect() const {
  auto sql =
      std::make_unique<Sql>(file_.string(), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE, kBusyMs);
  sql->exec("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL");
  return sql;
}

void Database::migrate() {
  const auto& migrations = embedded::migrations();
  const auto version_of = [&](Sql& sql) {
    const int version = sql.execAndGet("PRAGMA user_version").getInt();
    if (sql.execAndGet("PRAGMA application_id").getInt() != kApplicationId &&
        sql.execAndGet("SELECT count(*) FROM sqlite_schema").getInt() > 0) {
      throw std::runtime_error(file_.string() +
                               " is another program's database; use another --state");
    }
    if (version > std::ssize(migrations)) {
      throw std::runtime_error(
          fmt::format("{} has format {}, from a newer ndtune; this one reads up to {}. "
                      "Upgrade, or use another --state",
                      file_.string(), version, migrations.size()));
    }
    return static_cast<std::size_t>(version);
  };
  std::size_t found = 0;
  transact(*writer_, "BEGIN", [&](Sql& sql) { found = version_of(sql); });
  if (found == migrations.size()) return;
  // Two processes that switch a new file at once are not made to wait for each other.
  for (int waited = 0;
       writer_->tryExec("PRAGMA journal_mode = WAL") == SQLITE_BUSY && waited < kBusyMs;) {
    waited += sqlite3_sleep(10);
  }
  write([&](Sql& sql) {
    for (std::size_t next = version_of(sql); next < migrations.size(); ++next) {
      sql.exec(std::string(migrations[next].content));
    }
    sql.exec(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId,
                         migrations.size()));
  });
}

void Database::explain(const SQLite::Exception& error) const {
  const int code = error.getErrorCode();
  const char* advice = "";
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB)
    advice = "; restore a backup, or move it away to start afresh";
  if (code == SQLITE_FULL || code == SQLITE_IOERR) advice = "; check the disk and its free space";
  if (code == SQLITE_READONLY || code == SQLITE_CANTOPEN)
    advice = "; check the permissions of its folder";
  throw std::runtime_error(fmt::format("{}: {}{}", file_.string(), error.what(), advice));
}

void Database::transact(Sql& sql, const char* begin, const std::function<void(Sql&)>& work) const {
  try {
    sql.exec(begin);
    work(sql);
    sql.exec("COMMIT");
  } catch (const SQLite::Exception& error) {
    sql.tryExec("ROLLBACK");
    explain(error);
  } catch (...) {
    sql.tryExec("ROLLBACK");
    throw;
  }
}

void Database::write(const std::function<void(Sql&)>& work, Durability durability) {
  const std::scoped_lock lock(write_mutex_);
  if (durability != durability_) {
    writer_->exec(durability == Durability::synced ? "PRAGMA synchronous = FULL"
                                                   : "PRAGMA synchronous = NORMAL");
    durability_ = durability;
  }
  transact(*writer_, "BEGIN IMMEDIATE", work);
}

void Database::scrub() {
  const std::scoped_lock lock(write_mutex_);
  try {
    writer_->exec("VACUUM");
    if (writer_->execAndGet("PRAGMA wal_checkpoint(TRUNCATE)").getInt() != 0)
      throw std::runtime_error(file_.string() +
                               " is being read, so its log still holds deleted data; try again");
  } catch (const SQLite::Exception& error) {
    explain(error);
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
  if (!reader) reader = connect();
  transact(*reader, "BEGIN", work);
  lock.lock();
  if (idle_readers_.size() < kMostIdleReaders) idle_readers_.push_back(std::move(reader));
}

Json json_column(const SQLite::Statement& row, int column) {
  return Json::parse(row.getColumn(column).getText());
}

}  // namespace ndtune
