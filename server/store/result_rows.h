#pragma once

// The best settings and their history in the database.

#include <optional>
#include <vector>

#include "server/store/database.h"
#include "tuner/model/device.h"
#include "tuner/model/kernel.h"
#include "tuner/model/result.h"

namespace ndtune {

/// Whose results: one kernel version on one device model. A view; it owns nothing.
struct Subject {
  const Kernel& kernel;
  const std::string& device;
};

struct HistoryEntry {
  std::int64_t id = 0;
  std::string cause;
  Timestamp at;
  Result result;
};

/// Throws, with advice, if the stored result is damaged. One from a wrong clock is of unknown age,
/// so it is given the earliest date: then it is due for a retune, and any other may replace it.
Result result_column(const SQLite::Statement& row, int column, const Manifest& manifest);

/// Both overall and of the own source. If not, history gets an entry.
bool same_winners(const Result& a, const Result& b);

std::optional<Result> load_result(Sql& sql, const Subject& subject, const Size& size);
/// The values of every size that has a result, one size after another.
std::vector<std::int64_t> load_sizes(Sql& sql, const Subject& subject);
/// Those in which something has failed at an awkward size.
void visit_results_with_faults(Sql& sql, const Subject& subject,
                               const std::function<void(const Result&)>& visit);

/// How many sizes the two below give at most. They are written as `format_size` does.
inline constexpr std::int64_t kMostSizesListed = 1024;
/// Those of unknown age, and then those last measured at `at` or earlier, the oldest first.
std::vector<std::string> sizes_older_than(Sql& sql, const std::string& version,
                                          const std::string& device, Timestamp at);
/// Those measured under another driver than the device's.
std::vector<std::string> stale_sizes(Sql& sql, const std::string& version, const Device& device);

/// All those that were measured under older checks than today's, or have a variant whose code
/// was not stored.
std::vector<std::string> sizes_from_older_releases(Sql& sql, const Subject& subject);

/// Stores what a run found, with a history entry if the winner changes. `search` is the job, if it
/// searched. `seen` is the incumbent that the run started from: a pin set since then prevails.
void save_result(Sql& sql, const Subject& subject, Result result,
                 std::optional<std::int64_t> search, const Result* seen);

/// Newest first, from before the entry `before`.
std::vector<HistoryEntry> load_history(Sql& sql, const Subject& subject,
                                       const std::optional<Size>& size, std::int64_t before,
                                       std::int64_t limit);

/// These throw InputError if there is nothing to pin or to go back to.
void set_pinned(Sql& sql, const Subject& subject, const Size& size, bool pinned);
/// Restores and pins the history entry `to`, or else the winner before the current one.
void roll_back(Sql& sql, const Subject& subject, const Size& size, std::optional<std::int64_t> to);

}  // namespace ndtune
