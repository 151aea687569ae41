#include "tuner/executor/host.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "tuner/base/descriptor.h"

namespace ndtune {
namespace {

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

std::string lack_of_room(const std::filesystem::path& folder, off_t bytes) {
  std::string name = folder / "room-XXXXXX";
  const Descriptor file(mkostemp(name.data(), O_CLOEXEC));
  int error = errno;
  if (file.get() >= 0) {
    unlink(name.c_str());
    error = posix_fallocate(file.get(), 0, bytes);
  }
  if (error != ENOSPC && error != EDQUOT && error != EFBIG) return "";
  return fmt::format("{}: {}", folder.string(), strerrordesc_np(error));
}

}  // namespace ndtune
