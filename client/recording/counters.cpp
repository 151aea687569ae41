#include "client/recording/counters.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <system_error>
#include <vector>

#include "tuner/base/bytes.h"

namespace ndtune {
namespace {

std::string shared_name(const std::filesystem::path& folder) {
  return "/ndtune-" + sha256(folder.string()).substr(0, 32);
}

/// Null, with errno set, on failure.
RunCounters* map_counters(const std::filesystem::path& folder, int flags) {
  const int file = shm_open(shared_name(folder).c_str(), O_RDWR | flags, S_IRUSR | S_IWUSR);
  if (file < 0) return nullptr;
  // With all pages allocated now, touching one cannot fail later.
  int error = (flags & O_CREAT) != 0 ? posix_fallocate(file, 0, sizeof(RunCounters)) : 0;
  void* mapped =
      error != 0 ? MAP_FAILED
                 : mmap(nullptr, sizeof(RunCounters), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (error == 0) error = errno;
  close(file);
  errno = error;
  return mapped == MAP_FAILED ? nullptr : static_cast<RunCounters*>(mapped);
}

}  // namespace

Tally::Counter* Tally::sample_for(std::uint64_t number) {
  const auto zeros = static_cast<std::size_t>(std::countr_zero(number));
  const std::size_t place = zeros < 2 ? zeros : zeros / 2 + 1;
  const bool timed = std::has_single_bit(number) && (zeros == 1 || zeros % 2 == 0);
  return timed && place < sample_ns.size() ? &sample_ns[place] : nullptr;
}

/// The median. The first launch is slow, so it counts only if it is alone.
double Tally::launch_us() const {
  std::vector<std::uint64_t> later(sample_ns.begin() + 1, sample_ns.end());
  std::erase(later, 0);
  std::ranges::sort(later);
  return 1e-3 *
         static_cast<double>(later.empty() ? sample_ns[0].load() : later[(later.size() - 1) / 2]);
}

bool Tally::claim_recording(std::uint64_t number) {
  std::uint64_t due = next_recorded.load(std::memory_order_relaxed);
  // Odd and even launches take turns, since many apps alternate between two kinds.
  return number >= due && next_recorded.compare_exchange_strong(
                              due, number % 2 == 0 ? 3 * number + 1 : 3 * number - 1);
}

RunCounters& RunCounters::create(const std::filesystem::path& folder) {
  remove(folder);
  RunCounters* counters = map_counters(folder, O_CREAT | O_EXCL);
  if (counters == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make shared memory");
  return *new (counters) RunCounters{};
}

RunCounters* RunCounters::open(const std::filesystem::path& folder) {
  return map_counters(folder, 0);
}

void RunCounters::remove(const std::filesystem::path& folder) {
  shm_unlink(shared_name(folder).c_str());
}

Tally* RunCounters::tally_of(const std::string& name) {
  const std::uint64_t key = std::stoull(sha256(name).substr(0, 16), nullptr, 16) | 1;
  for (Tally& tally : tallies) {
    std::uint64_t held = 0;
    if (tally.key.compare_exchange_strong(held, key) || held == key) return &tally;
  }
  return nullptr;
}

}  // namespace ndtune
