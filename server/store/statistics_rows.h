#pragma once

#include <map>
#include <string>
#include <vector>

#include "server/store/job_rows.h"

namespace ndtune {

// Figures for `GET /metrics`, none of which reads more than an index and a page of results.

struct SpeedUp {
  std::string kernel;
  std::string device;
  std::string size;
  double own = 0;
  double rewritten = 0;  ///< 0 unless a variant wins
  bool captured = false;
};

/// The speed-ups of the newest results of current kernel versions.
std::vector<SpeedUp> latest_speed_ups(Sql& sql, std::int64_t limit);
/// The jobs in `unsaved` take the place of their rows.
std::map<std::string, std::int64_t> count_jobs_by_state(Sql& sql, const std::vector<Job>& unsaved);

}  // namespace ndtune
