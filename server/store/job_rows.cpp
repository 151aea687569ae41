#include "server/store/job_rows.h"

#include <algorithm>

namespace ndtune {
namespace {

constexpr std::string_view kSelect =
    "SELECT id, version, device, request, state, sizes_done, spent, interruptions, deferrals, "
    "message, "
    "created_at, finished_at, choosing FROM jobs ";

/// A row has one message, in which this marks the reason for a delay.
constexpr std::string_view kPutOff = "put off: ";

/// A finished job is deleted at this age, or once there are this many newer ones.
constexpr std::chrono::days kJobsKeptFor{30};
constexpr std::int64_t kMostJobsKept = 1000;

std::int64_t seconds_of(Timestamp at) { return at.time_since_epoch().count(); }

std::optional<Timestamp> time_column(const SQLite::Statement& row, int column) {
  if (row.isColumnNull(column)) return std::nullopt;
  return Timestamp(std::chrono::seconds(row.getColumn(column).getInt64()));
}

Json write_job_request(const JobRequest& request) {
  Json json = {
      {"reason", job_reason_name(request.reason)}, {"sizes", request.sizes},
      {"budget", request.budget.count()},          {"trial_timeout", request.trial_timeout.count()},
      {"exhaustive", request.exhaustive},          {"recheck", request.recheck},
      {"window", request.window.text()},           {"retry", request.retry.count()}};
  if (request.shard.count > 1) json["shard"] = write_shard(request.shard);
  for (const NamedConfig& candidate : request.candidates)
    json["candidates"].push_back(write_named_config(candidate));
  return json;
}

JobRequest read_job_request(const Json& json) {
  const Field field(json, "a stored job");
  JobRequest request{
      .reason = static_cast<JobRequest::Reason>(field["reason"].choice(job_reason_names())),
      .sizes = json.at("sizes").get<std::vector<Size>>(),
      .budget = Seconds(field["budget"].number()),
      .trial_timeout = Seconds(field["trial_timeout"].number()),
      .exhaustive = field.flag("exhaustive"),
      .recheck = field.flag("recheck"),
      .window = Window(field["window"].text()),
      .retry = Seconds(field["retry"].number())};
  if (const auto shard = field.find("shard")) request.shard = read_shard(*shard);
  if (const auto candidates = field.find("candidates"))
    std::ranges::transform(candidates->items(), std::back_inserter(request.candidates),
                           read_named_config);
  return request;
}

template <typename... Values>
std::vector<Job> jobs_where(Sql& sql, std::string_view condition, const Values&... values) {
  std::vector<Job> jobs;
  for (auto row = select(sql, std::string(kSelect).append(condition), values...);
       row.executeStep();) {
    const auto state = std::ranges::find(job_state_names(), row.getColumn(4).getString()) -
                       job_state_names().begin();
    const std::string message = row.getColumn(9).getString();
    const bool is_put_off = message.starts_with(kPutOff);
    jobs.push_back({.id = row.getColumn(0).getInt64(),
                    .version = row.getColumn(1).getString(),
                    .device = row.getColumn(2).getString(),
                    .request = read_job_request(json_column(row, 3)),
                    .state = static_cast<Job::State>(state),
                    .sizes_done = row.getColumn(5).getUInt(),
                    .spent = Seconds(row.getColumn(6).getDouble()),
                    .choosing = Seconds(row.getColumn(12).getDouble()),
                    .interruptions = row.getColumn(7).getInt(),
                    .deferrals = row.getColumn(8).getInt(),
                    .problem = is_put_off ? "" : message,
                    .put_off = is_put_off ? message.substr(kPutOff.size()) : "",
                    .created_at = time_column(row, 10).value_or(Timestamp()),
                    .finished_at = time_column(row, 11)});
  }
  return jobs;
}

}  // namespace

const std::vector<std::string>& job_state_names() {
  static const std::vector<std::string> names{"queued", "running", "done", "failed", "cancelled"};
  return names;
}

const std::vector<std::string>& job_reason_names() {
  static const std::vector<std::string> names{"user", "outdated", "schedule", "demand"};
  return names;
}

const std::string& job_state_name(Job::State state) {
  return job_state_names()[static_cast<std::size_t>(state)];
}

const std::string& job_reason_name(JobRequest::Reason reason) {
  return job_reason_names()[static_cast<std::size_t>(reason)];
}

std::string Job::message() const {
  return problem.empty() && !put_off.empty() ? std::string(kPutOff) + put_off : problem;
}

Json write_shard(const Shard& shard) { return Json::array({shard.index, shard.count}); }

Shard read_shard(const Field& field) {
  const std::vector<Field> numbers = field.items(2, 2);
  const std::int64_t count = numbers[1].integer(1, Shard::kMost);
  return {numbers[0].integer(0, count - 1), count};
}

void insert_job(Sql& sql, Job& job) {
  execute(sql,
          "INSERT INTO jobs (version, device, request, state, created_at) VALUES (?, ?, ?, "
          "'queued', ?)",
          job.version, job.device, dump_json(write_job_request(job.request)),
          seconds_of(job.created_at));
  job.id = sql.getLastInsertRowid();
}

void update_job(Sql& sql, const Job& job) {
  execute(sql,
          "UPDATE jobs SET state = ?, sizes_done = ?, spent = ?, interruptions = ?, deferrals = ?, "
          "message = ?, "
          "finished_at = nullif(?, 0), choosing = ? WHERE id = ?",
          job_state_name(job.state), static_cast<std::int64_t>(job.sizes_done), job.spent.count(),
          job.interruptions, job.deferrals, job.message(),
          seconds_of(job.finished_at.value_or(Timestamp())), job.choosing.count(), job.id);
  // A launch that an orderly stop cut off did no harm.
  if (job.state != Job::State::running)
    execute(sql, "DELETE FROM trials WHERE job = ? AND outcome IS NULL", job.id);
}

std::optional<Job> load_job(Sql& sql, std::int64_t id) {
  std::vector<Job> found = jobs_where(sql, "WHERE id = ?", id);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<Job> load_jobs(Sql& sql, const JobQuery& query, const std::vector<Job>& unsaved) {
  Json states = Json::object();
  for (const Job& job : unsaved) states[std::to_string(job.id)] = job_state_name(job.state);
  std::vector<Job> jobs =
      jobs_where(sql, R"(
    WHERE (?1 = '' OR coalesce(?5 ->> ('$.' || id), state) = ?1) AND id < ?2 AND (?4 OR NOT EXISTS (
      SELECT 1 FROM kernel_versions
        WHERE kernel_versions.version = jobs.version AND description ->> '$.manifest.captured'))
    ORDER BY id DESC LIMIT ?3)",
                 query.state, query.before, query.limit, query.captured ? 1 : 0, dump_json(states));
  for (Job& job : jobs) {
    const auto latest = std::ranges::find(unsaved, job.id, &Job::id);
    if (latest != unsaved.end()) job = *latest;
  }
  return jobs;
}

std::vector<Job> recover_jobs(Sql& sql) {
  const std::string in_flight =
      "outcome IS NULL AND job IN (SELECT id FROM jobs WHERE state = 'running')";
  sql.exec(
      "INSERT INTO interrupted_launches (job, size, config) SELECT job, size, config FROM trials "
      "WHERE " +
      in_flight + " ON CONFLICT DO UPDATE SET deaths = deaths + 1");
  execute(sql,
          "UPDATE trials SET outcome = 'crashed', "
          "detail = 'ndtune itself died during this launch, ' || ?1 || ' times' WHERE " +
              in_flight +
              " AND (job, size, config) IN "
              "(SELECT job, size, config FROM interrupted_launches WHERE deaths >= ?1)",
          kDeathsToBlame);
  sql.exec("DELETE FROM trials WHERE " + in_flight);
  sql.exec(
      "UPDATE jobs SET state = 'queued', interruptions = interruptions + 1 WHERE state = "
      "'running'");
  return jobs_where(sql, "WHERE state = 'queued' ORDER BY id");
}

std::optional<Timestamp> last_scheduled(Sql& sql, const std::string& version,
                                        const std::string& device) {
  auto row = select(sql,
                    "SELECT max(finished_at) FROM jobs WHERE version = ? AND device = ? AND "
                    "request ->> 'reason' = 'schedule' AND finished_at <= ?",
                    version, device, seconds_of(now()));
  row.executeStep();
  return time_column(row, 0);
}

void prune_jobs(Sql& sql, Timestamp at) {
  execute(sql, R"(
    DELETE FROM jobs WHERE finished_at IS NOT NULL
      AND (finished_at < ? OR id <= (SELECT max(id) FROM jobs) - ?)
      AND NOT EXISTS (SELECT 1 FROM best WHERE search = jobs.id))",
          seconds_of(at - kJobsKeptFor), kMostJobsKept);
}

}  // namespace ndtune
