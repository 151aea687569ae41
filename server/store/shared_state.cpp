#include "server/store/shared_state.h"

#include <fmt/format.h>
#include <unistd.h>

#include "server/store/inspection.h"
#include "server/store/state_folder.h"
#include "tuner/base/daemon_address.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

/// A database that changes during this many copies has a busy writer.
constexpr int kMostCopyTries = 10;

/// Opening the original would take the locks and the shared memory that fail across hosts. So this
/// copies its files, again if a writer changed them meanwhile, and SQLite reads the copies.
void copy_database(const fs::path& original, const fs::path& target) {
  const std::string raw = target.string() + ".raw";
  const std::string log = original.string() + "-wal";
  const auto times = [&] {
    std::error_code missing;
    return std::pair(fs::last_write_time(original), fs::last_write_time(log, missing));
  };
  for (int tries = 0;; ++tries) {
    if (tries == kMostCopyTries)
      throw std::runtime_error("it keeps changing; stop the older ndtune that is using it");
    const auto before = times();
    fs::remove(raw + "-wal");
    fs::copy_file(original, raw, fs::copy_options::overwrite_existing);
    if (fs::exists(log)) fs::copy_file(log, raw + "-wal");
    if (times() == before) break;
  }
  back_up(raw, target);
  for (const char* suffix : {"", "-wal", "-shm"}) fs::remove(raw + suffix);
}

/// Of hosts that start together, the first to link its token wins.
void share_token(const fs::path& shared, const fs::path& own) {
  ensure_token(own);
  std::error_code exists_already;
  fs::create_hard_link(token_file(own), token_file(shared), exists_already);
  if (!exists_already || !fs::exists(token_file(shared))) return;
  fs::copy_file(token_file(shared), token_file(own), fs::copy_options::overwrite_existing);
}

}  // namespace

void inherit_shared_state(const fs::path& state) {
  const fs::path shared = state.parent_path().parent_path();
  if (std::error_code ignored; state != host_state_folder(shared) || fs::exists(state, ignored))
    return;
  make_state_folder(shared);
  // The folder appears whole or not at all, so an interrupted copy is made again.
  std::string draft = make_state_folder(state.parent_path()) / ".XXXXXX";
  if (mkdtemp(draft.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make " + state.string());
  std::string problem;
  try {
    share_token(shared, draft);
    if (fs::exists(database_file(shared)))
      copy_database(database_file(shared), database_file(draft));
    fs::rename(draft, state);
  } catch (const std::exception& error) {
    problem = error.what();
  }
  std::error_code ignored;
  fs::remove_all(draft, ignored);
  if (fs::exists(state)) return;  // another command may have been quicker
  throw std::runtime_error(fmt::format("cannot start this host's state from {}: {}",
                                       database_file(shared).string(), problem));
}

}  // namespace ndtune
