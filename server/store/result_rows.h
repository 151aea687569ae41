#pragma once

// The best settings and their history in the database.

#include <optional>
#include <vector>

#include "server/store/database.h"
#include "tuner/spec/kernel.h"
#include "tuner/spec/result.h"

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

std::vector<Result> load_results(Sql& sql, const Subject& subject);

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
