#include "server/store/inspection.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "server/store/database.h"
#include "tuner/base/descriptor.h"
#include "tuner/base/error.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

void require(bool done, const fs::path& target) {
  if (!done)
    throw std::system_error(errno, std::generic_category(), "cannot write " + target.string());
}

}  // namespace

void back_up(const fs::path& database, const fs::path& target) {
  if (!fs::exists(database))
    fail(Fault::not_found, "{} does not exist, so there is nothing to copy", database.string());
  if (fs::exists(target))
    fail(Fault::conflict, "{} exists already; name a new file", target.string());
  std::string partial = fs::absolute(target).string() + ".XXXXXX";
  const Descriptor file(mkostemp(partial.data(), O_CLOEXEC));
  require(file.get() >= 0, target);
  try {
    execute(*open_to_read(database), "VACUUM INTO ?", partial);
    // VACUUM INTO does not sync.
    const Descriptor folder(open(fs::path(partial).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
    require(fsync(file.get()) == 0 && rename(partial.c_str(), target.c_str()) == 0 &&
                fsync(folder.get()) == 0,
            target);
  } catch (const std::exception& error) {
    unlink(partial.c_str());
    throw std::runtime_error(
        fmt::format("cannot copy {} to {}: {}", database.string(), target.string(), error.what()));
  }
}

std::string examine(const fs::path& database) {
  try {
    const auto sql = open_to_read(database);
    const std::size_t format = format_of(*sql, database);
    if (const std::string verdict = sql->execAndGet("PRAGMA quick_check(1)").getString();
        verdict != "ok")
      throw SQLite::Exception("it is damaged: " + verdict, SQLITE_CORRUPT);
    return fmt::format("{} is sound, in format {}", database.string(), format);
  } catch (const SQLite::Exception& error) {
    explain(error, database);
  }
}

}  // namespace ndtune
