#include <algorithm>

#include "server/http/call.h"
#include "server/store/trial_rows.h"
#include "tuner/base/error.h"
#include "tuner/model/settings.h"

namespace ndtune::routes {
namespace {

constexpr Seconds kLongestJob = std::chrono::hours(24);
constexpr std::int64_t kMostShards = 1000;
constexpr Seconds kLongestWait{30};

Job job_named(const Call& call) {
  for (Job& job : call.service.unsaved_jobs()) {
    if (job.id == parse_integer(call.name)) return std::move(job);
  }
  auto job = call.service.database().read(
      [&](Sql& sql) { return load_job(sql, parse_integer(call.name).value_or(0)); });
  if (!job) fail(Fault::not_found, "there is no job {}; GET /jobs lists them", quote(call.name));
  return std::move(*job);
}

Json write_trial(const Trial& trial, const Manifest& manifest) {
  Json json = write_config(trial.config, manifest);
  json["outcome"] = outcome_name(trial.outcome);
  if (trial.ok()) json["time_us"] = trial.time_us;
  if (!trial.detail.empty()) json["detail"] = trial.detail;
  return json;
}

Json write_job(const Job& job, const Manifest& manifest) {
  Json json = {{"id", job.id},
               {"kernel", manifest.name},
               {"version", job.version},
               {"device", job.device},
               {"state", job_state_names()[static_cast<std::size_t>(job.state)]},
               {"message", job.message}};
  json.update(write_job_request(job.request));
  json.erase("retry");
  json.erase("candidates");
  for (std::size_t i = 0; i < job.request.sizes.size(); ++i)
    json["sizes"][i] = write_size(job.request.sizes[i], manifest);
  json["sizes_done"] = job.sizes_done;
  json["spent"] = job.spent.count();
  json["choosing"] = job.choosing.count();
  json["created_at"] = format_timestamp(job.created_at);
  json["finished_at"] = job.finished_at ? Json(format_timestamp(*job.finished_at)) : Json();
  return json;
}

/// One size of a job: its trials so far, and the answer once it is done.
Json write_run(const Call& call, const Job& job, const ResultTable& table, std::size_t index) {
  const Manifest& manifest = table.kernel().manifest;
  const Size& size = job.request.sizes[index];
  const TrialRows rows(job.id, manifest, size);
  Json json = call.service.database().read([&](Sql& sql) {
    const auto fastest = rows.fastest(sql);
    Json run = {{"size", write_size(size, manifest)},
                {"trials", rows.count(sql)},
                {"fastest", fastest ? write_trial(*fastest, manifest) : Json()}};
    if (!call.has_token) return run;
    run["failures"] = Json::array();
    for (const Trial& trial : rows.first_failures(sql))
      run["failures"].push_back(write_trial(trial, manifest));
    return run;
  });
  const auto result = table.find(size);
  const bool answered = index < job.sizes_done && result != nullptr && !result->finalists.empty();
  json["answer"] = answered ? table.write_answer(table.answer(size)) : Json();
  if (!answered) return json;
  const Answer variant = table.answer(size, table.kernel().rewriting.hash);
  if (variant.config.rewrite) {
    (json["answer"]["rewritten"] = table.write_answer(variant)).erase("code");
  } else {
    json["answer"]["unrewritten"] = table.why_unrewritten(variant);
  }
  return json;
}

Response describe_job(const Call& call, const Job& job, const std::string& phase,
                      int status = 200) {
  Catalog& catalog = call.service.catalog();
  const auto table = catalog.table(catalog.version(job.version), catalog.device(job.device));
  Json json = write_job(job, table->kernel().manifest);
  json["phase"] = phase;
  json["runs"] = Json::array();
  for (std::size_t i = 0; i <= job.sizes_done && i < job.request.sizes.size(); ++i) {
    json["runs"].push_back(write_run(call, job, *table, i));
  }
  return reply(json, status);
}

Seconds read_limit(const Field& body, const std::string& key, Seconds fallback) {
  const auto field = body.find(key);
  if (field && field->duration() > kLongestJob) field->reject("is over the limit of 24h");
  return field ? field->duration() : fallback;
}

std::vector<Job> listed_jobs(const Call& call) {
  const JobQuery query{.state = call.text("state"),
                       .before = call.integer("before", INT64_MAX),
                       .limit = call.page_size(),
                       .captured = call.has_token};
  const std::vector<Job> unsaved = call.service.unsaved_jobs();
  return call.service.database().read([&](Sql& sql) { return load_jobs(sql, query, unsaved); });
}

}  // namespace

Response get_jobs(const Call& call) {
  const Json state = call.text("state");
  if (!call.text("state").empty())
    std::ignore = Field(state, "the query", "state").choice(job_state_names());
  std::map<std::string, std::shared_ptr<const Kernel>> kernels;
  Json list = Json::array();
  for (const Job& job : listed_jobs(call)) {
    auto& kernel = kernels[job.version];
    if (!kernel) kernel = call.service.catalog().version(job.version);
    list.push_back(write_job(job, kernel->manifest));
  }
  return reply(list);
}

Response get_job(const Call& call) {
  const Seconds wait = call.text("wait").empty()
                           ? Seconds(0)
                           : std::min(parse_duration(call.text("wait")), kLongestWait);
  const Job job = job_named(call);
  if (!call.has_token) call.require_right_to(*call.service.catalog().version(job.version));
  if (job.finished()) return describe_job(call, job, "");
  const std::string phase = call.service.scheduler().await(job.id, wait);
  return describe_job(call, job_named(call), phase);
}

Response get_trials(const Call& call) {
  const Job job = job_named(call);
  const auto kernel = call.service.catalog().version(job.version);
  const Manifest& manifest = kernel->manifest;
  const TrialRows rows(job.id, manifest,
                       call.text("size").empty() ? job.request.sizes.front()
                                                 : parse_size(call.text("size"), manifest));
  Json list = Json::array();
  for (const Trial& trial : call.service.database().read(
           [&](Sql& sql) { return rows.load(sql, call.integer("offset", 0), call.page_size()); })) {
    list.push_back(write_trial(trial, manifest));
  }
  return reply(list);
}

Response post_job(const Call& call) {
  const Json json = call.body();
  const Field body(json, "the request");
  body.allow({"kernel", "device", "sizes", "budget", "exhaustive", "trial_timeout", "recheck",
              "shard", "candidates"});
  call.service.offer_bundled(body["kernel"].text());
  const auto kernel = call.service.catalog().kernel(body["kernel"].text());
  const Manifest& manifest = kernel->manifest;
  const Device device = call.service.catalog().device(body.text_or("device", ""));

  JobRequest request{.sizes = manifest.sizes,
                     .exhaustive = body.flag("exhaustive"),
                     .recheck = body.flag("recheck")};
  request.budget = read_limit(body, "budget", request.exhaustive ? kLongestJob : request.budget);
  request.trial_timeout = read_limit(body, "trial_timeout", request.trial_timeout);
  if (const auto shard = body.find("shard")) {
    const std::vector<Field> numbers = shard->items(2, 2);
    request.shard.second = numbers[1].integer(1, kMostShards);
    request.shard.first = numbers[0].integer(0, request.shard.second - 1);
  }
  if (const auto candidates = body.find("candidates")) {
    for (const Field& field : candidates->items(1, 4 * kMostShards))
      request.candidates.push_back(write_config(read_config(field, manifest), manifest));
  }
  if (const auto sizes = body.find("sizes")) {
    request.sizes.clear();
    for (const Field& field : sizes->items(1, 64)) {
      const Size size =
          field.json().is_object()
              ? read_size(field, manifest)
              : parse_size(field.json().is_number() ? field.json().dump() : field.text(), manifest);
      require_default(manifest, device, size);
      if (std::ranges::find(request.sizes, size) == request.sizes.end())
        request.sizes.push_back(size);
    }
  }
  Call created = call;
  created.name = std::to_string(call.service.scheduler().submit(*kernel, device.id, request));
  return describe_job(call, job_named(created), "", 202);
}

Response delete_job(const Call& call) {
  const std::int64_t id = job_named(call).id;
  Scheduler& scheduler = call.service.scheduler();
  bool ends = true;
  if (call.flag("withdraw", false)) {
    ends = scheduler.withdraw(id);
  } else {
    scheduler.cancel(id);
  }
  const std::string phase = scheduler.await(id, ends ? kLongestWait : Seconds(0));
  return describe_job(call, job_named(call), phase);
}

}  // namespace ndtune::routes
