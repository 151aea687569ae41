#pragma once

// The documents of `/jobs`, as routes and commands both use them. docs/api.md describes their
// fields. Readers throw InputError.

#include <functional>

#include "server/store/job_rows.h"
#include "tuner/lookup/documents.h"

namespace ndtune {

/// No job may be given more time than this.
inline constexpr Seconds kLongestJob = std::chrono::hours(24);

/// The body of `POST /jobs`. Sizes and durations are written as on the command line, and whatever
/// is empty takes its default.
struct JobSubmission {
  std::string kernel;
  std::string device;
  std::vector<std::string> sizes = {};
  std::string budget = {};
  std::string trial_timeout = {};
  bool exhaustive = false;
  bool recheck = false;
  Shard shard = {};
  std::vector<NamedConfig> candidates = {};
};

Json write_job_submission(const JobSubmission& submission);
/// Sizes and candidates are checked against the manifest that `manifest_of` finds for the kernel.
JobSubmission read_job_submission(
    const Field& body,
    const std::function<const Manifest&(const std::string& kernel, const std::string& device)>&
        manifest_of);

struct TrialDocument {
  NamedConfig config;
  Outcome outcome = Outcome::ok;
  double time_us = 0;  ///< only if it is ok
  std::string detail;
};

TrialDocument describe_trial(const Trial& trial, const Manifest& manifest);
Json write_trial_document(const TrialDocument& trial);

/// One size of a job.
struct RunDocument {
  NamedValues size;
  OutcomeCounts trials{};
  std::optional<TrialDocument> fastest;
  /// The first trial of each failing outcome. They quote the source, so they need the token.
  std::optional<std::vector<TrialDocument>> failures;
  std::optional<AnswerDocument> answer;  ///< once the size is done
  std::optional<AnswerDocument>
      rewritten;  ///< without its code; or `answer` says why there is none
};

/// The answer with the rewritten one inside it, or null.
Json write_run_answer(const RunDocument& run);

/// An element of `GET /jobs`.
struct JobSummary {
  std::int64_t id = 0;
  std::string kernel;
  std::string version;
  std::string device;
  Job::State state = Job::State::queued;
  std::string message;
  JobRequest::Reason reason = JobRequest::Reason::user;
  std::vector<NamedValues> sizes;
  Seconds budget{0};
  Seconds trial_timeout{0};
  bool exhaustive = false;
  bool recheck = false;
  std::string window;
  Shard shard;
  std::size_t sizes_done = 0;
  Seconds spent{0};
  Seconds choosing{0};
  Timestamp created_at;
  std::optional<Timestamp> finished_at;
};

JobSummary summarize_job(const Job& job, const Manifest& manifest);
Json write_job_summary(const JobSummary& job);

/// The body of `GET /jobs/ID`.
struct JobDocument : JobSummary {
  std::string phase;              ///< a label for people; empty unless it is running
  std::vector<RunDocument> runs;  ///< of the sizes that are done, and of the next
};

Json write_job_document(const JobDocument& job);
JobDocument read_job_document(const Field& field);

}  // namespace ndtune
