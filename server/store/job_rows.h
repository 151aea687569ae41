#pragma once

// Jobs in the database.

#include <optional>
#include <vector>

#include "server/store/schedule.h"
#include "tuner/lookup/documents.h"
#include "tuner/model/shard.h"

namespace ndtune {

/// As `[index, count]`. Reading throws InputError.
Json write_shard(const Shard& shard);
Shard read_shard(const Field& field);

/// What a job is to do. Equal requests for one kernel version and device share a job.
struct JobRequest {
  enum class Reason : std::uint8_t {
    user,      ///< `ndtune tune` or `POST /jobs`
    outdated,  ///< no current result: a new kernel version, device or driver
    schedule,
    demand,  ///< a size that apps keep asking for
  };

  Reason reason = Reason::user;
  std::vector<Size> sizes;
  Seconds budget{30};  ///< for all sizes together
  Seconds trial_timeout{10};
  bool exhaustive = false;
  bool recheck = false;
  Window window = Window();  ///< when it may start
  Seconds retry{60};         ///< the longest wait after it was put off
  Shard shard = {};
  std::vector<NamedConfig> candidates = {};  ///< if there are any, only they are tried

  bool operator==(const JobRequest&) const = default;
};

/// Tuning of one kernel version on one device model, size by size.
struct Job {
  enum class State : std::uint8_t { queued, running, done, failed, cancelled };

  std::int64_t id = 0;
  std::string version;
  std::string device;
  JobRequest request;
  State state = State::queued;
  std::size_t sizes_done = 0;
  Seconds spent{0};
  Seconds choosing{0};       ///< the part of that for which the device waited for the search
  int interruptions = 0;     ///< deaths of ndtune since its last new trial
  int deferrals = 0;         ///< how often it has been put off
  std::string problem = {};  ///< what has gone wrong; a job that ends with one has failed
  std::string put_off = {};  ///< why it was put off, until it starts again
  Timestamp created_at = now();
  std::optional<Timestamp> finished_at = {};

  [[nodiscard]] bool finished() const { return state > State::running; }
  [[nodiscard]] bool does_same_work(const Job& other) const {
    return version == other.version && device == other.device && request == other.request;
  }
  /// For people: the problem, or else why it was put off.
  [[nodiscard]] std::string message() const;

  void finish(State outcome, Timestamp at) {
    state = outcome;
    finished_at = at;
  }
};

const std::vector<std::string>& job_state_names();
const std::vector<std::string>& job_reason_names();
const std::string& job_state_name(Job::State state);
const std::string& job_reason_name(JobRequest::Reason reason);

/// Sets the id.
void insert_job(Sql& sql, Job& job);
void update_job(Sql& sql, const Job& job);
std::optional<Job> load_job(Sql& sql, std::int64_t id);

struct JobQuery {
  std::string state;    ///< empty for any
  std::int64_t before;  ///< an id
  std::int64_t limit;
  bool captured;  ///< whether to include the jobs of captured kernels
};
/// Newest first. The jobs in `unsaved` take the place of their rows.
std::vector<Job> load_jobs(Sql& sql, const JobQuery& query, const std::vector<Job>& unsaved);

/// A death of ndtune is an accident, unless it comes this often during the launch of one candidate.
inline constexpr int kDeathsToBlame = 3;

/// Puts the jobs that a dead process was running back in the queue. The candidates that it was
/// launching are tried again, or count as crashed once they are to blame. Returns all queued jobs,
/// oldest first.
std::vector<Job> recover_jobs(Sql& sql);

/// When a scheduled job for this subject last ended, whatever came of it. The future does not
/// count.
std::optional<Timestamp> last_scheduled(Sql& sql, const std::string& version,
                                        const std::string& device);

/// Deletes finished jobs, with their trials, once they are 30 days old or 1000 newer ones exist.
/// The search behind each current winner stays.
void prune_jobs(Sql& sql, Timestamp at);

}  // namespace ndtune
