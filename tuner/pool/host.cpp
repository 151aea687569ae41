#include "tuner/pool/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>
#include <vector>

namespace ndtune {
namespace {

namespace fs = std::filesystem;

cpu_set_t affinity() {
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

}  // namespace

std::size_t usable_cores() {
  const cpu_set_t cores = affinity();
  return static_cast<std::size_t>(std::max(CPU_COUNT(&cores), 1));
}

Seconds busy_time() {
  const cpu_set_t cores = affinity();
  std::ifstream stat("/proc/stat");
  double ticks = 0;
  for (std::string line; std::getline(stat, line) && line.starts_with("cpu");) {
    if (line[3] == ' ') continue;  // the total
    std::istringstream fields(line.substr(3));
    std::size_t core = 0;
    fields >> core;
    // user, nice, system, idle, iowait, irq, softirq, steal
    for (const bool busy : {true, true, true, false, false, true, true, true}) {
      double count = 0;
      fields >> count;
      if (busy && CPU_ISSET(core, &cores)) ticks += count;
    }
  }
  return Seconds(ticks / static_cast<double>(sysconf(_SC_CLK_TCK)));
}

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
    // Drivers keep a program in a folder three levels down, which must go whole.
    fs::path unit = file->path();
    for (int depth = file.depth(); depth > 2; --depth) unit = unit.parent_path();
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
