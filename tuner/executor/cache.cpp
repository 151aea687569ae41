#include "tuner/executor/cache.h"

#include <algorithm>
#include <map>
#include <vector>

namespace ndtune {

namespace fs = std::filesystem;

namespace {

/// Drivers keep each program in a folder at this depth, counted from 0, which must go whole.
constexpr int kProgramDepth = 2;

}  // namespace

void trim_cache(const fs::path& folder, std::uintmax_t limit) {
  struct Entry {
    fs::file_time_type used = fs::file_time_type::min();
    std::uintmax_t bytes = 0;
  };
  std::map<fs::path, Entry> entries;
  std::uintmax_t total = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator file(folder, error), end; !error && file != end;
       file.increment(error)) {
    std::error_code vanished;
    const std::uintmax_t bytes = file->file_size(vanished);
    if (vanished) continue;
    fs::path unit = file->path();
    for (int depth = file.depth(); depth > kProgramDepth; --depth) unit = unit.parent_path();
    Entry& entry = entries[unit];
    entry.used = std::max(entry.used, file->last_write_time(vanished));
    entry.bytes += bytes;
    total += bytes;
  }
  std::vector<std::pair<fs::path, Entry>> by_age(entries.begin(), entries.end());
  std::ranges::sort(by_age, {}, [](const auto& entry) { return entry.second.used; });
  for (const auto& [unit, entry] : by_age) {
    if (total <= limit) break;
    fs::remove_all(unit, error);
    total -= entry.bytes;
  }
}

}  // namespace ndtune
