#include "server/store/statistics_rows.h"

namespace ndtune {

std::vector<SpeedUp> latest_speed_ups(Sql& sql, std::int64_t limit) {
  std::vector<SpeedUp> found;
  auto row = select(sql, R"(
    SELECT name, device, size, 1.0 * (result ->> 'default_time_us') / (result ->> '$.finalists[0].time_us'),
           iif(result ->> '$.rewritten.wins', 1.0 * (result ->> '$.rewritten.default_time_us')
                 / (result ->> '$.rewritten.finalists[0].time_us'), 0),
           origin = 'captured'
      FROM best CROSS JOIN kernels USING (version) WHERE result ->> 'verdict' = 'verified'
      ORDER BY best.rowid DESC LIMIT ?)",
                    limit);
  while (row.executeStep()) {
    found.push_back({row.getColumn(0).getString(), row.getColumn(1).getString(),
                     row.getColumn(2).getString(), row.getColumn(3).getDouble(),
                     row.getColumn(4).getDouble(), row.getColumn(5).getInt() != 0});
  }
  return found;
}

std::map<std::string, std::int64_t> count_jobs_by_state(Sql& sql, const std::vector<Job>& unsaved) {
  std::map<std::string, std::int64_t> counts;
  for (auto row = select(sql, "SELECT state, count(*) FROM jobs GROUP BY state");
       row.executeStep();)
    counts[row.getColumn(0).getString()] = row.getColumn(1).getInt64();
  for (const Job& job : unsaved) {
    const auto stored = load_job(sql, job.id);
    if (!stored) continue;
    --counts[job_state_names()[static_cast<std::size_t>(stored->state)]];
    ++counts[job_state_names()[static_cast<std::size_t>(job.state)]];
  }
  return counts;
}

}  // namespace ndtune
