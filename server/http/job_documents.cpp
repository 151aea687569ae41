#include "server/http/job_documents.h"

#include <algorithm>

#include "tuner/model/settings.h"

namespace ndtune {
namespace {

/// As many as a manifest may list.
constexpr std::size_t kMostJobSizes = 64;
/// Room for a few finalists from each shard.
constexpr std::size_t kMostCandidates = 4 * Shard::kMost;

std::string text_or_number(const Field& field) {
  return field.json().is_number() ? field.json().dump() : field.text();
}

std::string read_time_limit(const Field& body, const std::string& key) {
  const auto field = body.find(key);
  if (!field) return "";
  if (field->duration() > kLongestJob) field->reject("is over the limit of 24h");
  return text_or_number(*field);
}

TrialDocument read_trial_document(const Field& field) {
  const auto time = field.find("time_us");
  return {
      read_named_config(field),
      static_cast<Outcome>(field["outcome"].choice({kOutcomeNames.begin(), kOutcomeNames.end()})),
      time ? time->number() : 0, field.text_or("detail", "")};
}

Json write_run_document(const RunDocument& run) {
  Json json = {{"size", write_named_values(run.size)},
               {"trials", write_outcome_counts(run.trials)},
               {"fastest", run.fastest ? write_trial_document(*run.fastest) : Json()}};
  if (run.failures) {
    json["failures"] = Json::array();
    for (const TrialDocument& trial : *run.failures)
      json["failures"].push_back(write_trial_document(trial));
  }
  json["answer"] = write_run_answer(run);
  return json;
}

RunDocument read_run_document(const Field& field) {
  RunDocument run;
  run.size = read_named_values(field["size"]);
  run.trials = read_outcome_counts(field["trials"]);
  if (const auto fastest = field.find("fastest")) run.fastest = read_trial_document(*fastest);
  if (const auto failures = field.find("failures"))
    std::ranges::transform(failures->items(), std::back_inserter(run.failures.emplace()),
                           read_trial_document);
  if (const auto answer = field.find("answer")) {
    run.answer = read_answer_document(*answer);
    if (const auto rewritten = answer->find("rewritten"))
      run.rewritten = read_answer_document(*rewritten);
  }
  return run;
}

}  // namespace

Json write_job_submission(const JobSubmission& submission) {
  Json json = {{"kernel", submission.kernel},
               {"device", submission.device},
               {"exhaustive", submission.exhaustive},
               {"recheck", submission.recheck}};
  if (!submission.sizes.empty()) json["sizes"] = submission.sizes;
  if (!submission.budget.empty()) json["budget"] = submission.budget;
  if (!submission.trial_timeout.empty()) json["trial_timeout"] = submission.trial_timeout;
  if (submission.shard.count > 1) json["shard"] = write_shard(submission.shard);
  for (const NamedConfig& candidate : submission.candidates)
    json["candidates"].push_back(write_named_config(candidate));
  return json;
}

JobSubmission read_job_submission(
    const Field& body,
    const std::function<const Manifest&(const std::string& kernel, const std::string& device)>&
        manifest_of) {
  body.allow({"kernel", "device", "sizes", "budget", "exhaustive", "trial_timeout", "recheck",
              "shard", "candidates"});
  JobSubmission submission{body["kernel"].text(), body.text_or("device", "")};
  const Manifest& manifest = manifest_of(submission.kernel, submission.device);
  submission.exhaustive = body.flag("exhaustive");
  submission.recheck = body.flag("recheck");
  submission.budget = read_time_limit(body, "budget");
  submission.trial_timeout = read_time_limit(body, "trial_timeout");
  if (const auto shard = body.find("shard")) submission.shard = read_shard(*shard);
  if (const auto candidates = body.find("candidates")) {
    for (const Field& field : candidates->items(1, kMostCandidates))
      submission.candidates.push_back(name_config(read_config(field, manifest), manifest));
  }
  if (const auto sizes = body.find("sizes")) {
    for (const Field& field : sizes->items(1, kMostJobSizes)) {
      submission.sizes.push_back(field.json().is_object()
                                     ? format_size(read_size(field, manifest), manifest)
                                     : text_or_number(field));
    }
  }
  return submission;
}

TrialDocument describe_trial(const Trial& trial, const Manifest& manifest) {
  return {name_config(trial.config, manifest), trial.outcome, trial.time_us, trial.detail};
}

Json write_trial_document(const TrialDocument& trial) {
  Json json = write_named_config(trial.config);
  json["outcome"] = outcome_name(trial.outcome);
  if (trial.outcome == Outcome::ok) json["time_us"] = trial.time_us;
  if (!trial.detail.empty()) json["detail"] = trial.detail;
  return json;
}

Json write_run_answer(const RunDocument& run) {
  if (!run.answer) return nullptr;
  Json json = write_answer_document(*run.answer);
  if (run.rewritten) json["rewritten"] = write_answer_document(*run.rewritten);
  return json;
}

JobSummary summarize_job(const Job& job, const Manifest& manifest) {
  const JobRequest& request = job.request;
  std::vector<NamedValues> sizes;
  sizes.reserve(request.sizes.size());
  for (const Size& size : request.sizes) sizes.push_back(name_size(size, manifest));
  return {.id = job.id,
          .kernel = manifest.name,
          .version = job.version,
          .device = job.device,
          .state = job.state,
          .message = job.message(),
          .reason = request.reason,
          .sizes = std::move(sizes),
          .budget = request.budget,
          .trial_timeout = request.trial_timeout,
          .exhaustive = request.exhaustive,
          .recheck = request.recheck,
          .window = request.window.text(),
          .shard = request.shard,
          .sizes_done = job.sizes_done,
          .spent = job.spent,
          .choosing = job.choosing,
          .created_at = job.created_at,
          .finished_at = job.finished_at};
}

Json write_job_summary(const JobSummary& job) {
  Json json = {{"id", job.id},
               {"kernel", job.kernel},
               {"version", job.version},
               {"device", job.device},
               {"state", job_state_name(job.state)},
               {"message", job.message},
               {"reason", job_reason_name(job.reason)},
               {"sizes", Json::array()},
               {"budget", job.budget.count()},
               {"trial_timeout", job.trial_timeout.count()},
               {"exhaustive", job.exhaustive},
               {"recheck", job.recheck},
               {"window", job.window}};
  for (const NamedValues& size : job.sizes) json["sizes"].push_back(write_named_values(size));
  if (job.shard.count > 1) json["shard"] = write_shard(job.shard);
  json["sizes_done"] = job.sizes_done;
  json["spent"] = job.spent.count();
  json["choosing"] = job.choosing.count();
  json["created_at"] = format_timestamp(job.created_at);
  json["finished_at"] = job.finished_at ? Json(format_timestamp(*job.finished_at)) : Json();
  return json;
}

Json write_job_document(const JobDocument& job) {
  Json json = write_job_summary(job);
  json["phase"] = job.phase;
  json["runs"] = Json::array();
  for (const RunDocument& run : job.runs) json["runs"].push_back(write_run_document(run));
  return json;
}

JobDocument read_job_document(const Field& field) {
  JobDocument job;
  job.id = field["id"].integer();
  job.kernel = field["kernel"].text();
  job.version = field["version"].text();
  job.device = field["device"].text();
  job.state = static_cast<Job::State>(field["state"].choice(job_state_names()));
  job.message = field["message"].text();
  job.reason = static_cast<JobRequest::Reason>(field["reason"].choice(job_reason_names()));
  std::ranges::transform(field["sizes"].items(), std::back_inserter(job.sizes), read_named_values);
  job.budget = Seconds(field["budget"].number());
  job.trial_timeout = Seconds(field["trial_timeout"].number());
  job.exhaustive = field.flag("exhaustive");
  job.recheck = field.flag("recheck");
  job.window = field["window"].text();
  if (const auto shard = field.find("shard")) job.shard = read_shard(*shard);
  job.sizes_done = static_cast<std::size_t>(field["sizes_done"].integer(0));
  job.spent = Seconds(field["spent"].number());
  if (const auto choosing = field.find("choosing")) job.choosing = Seconds(choosing->number());
  job.created_at = parse_timestamp(field["created_at"].text());
  if (const auto at = field.find("finished_at")) job.finished_at = parse_timestamp(at->text());
  job.phase = field["phase"].text();
  std::ranges::transform(field["runs"].items(), std::back_inserter(job.runs), read_run_document);
  return job;
}

}  // namespace ndtune
