#include <algorithm>

#include "server/http/call.h"
#include "server/http/job_documents.h"
#include "server/store/trial_rows.h"
#include "tuner/base/error.h"
#include "tuner/model/settings.h"

namespace ndtune::routes {
namespace {

/// Well within the time that clients and proxies wait for a reply.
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

/// One size of a job: its trials so far, and the answer once it is done.
RunDocument describe_run(const Call& call, const Job& job, const ResultTable& table,
                         std::size_t index) {
  const Manifest& manifest = table.kernel().manifest;
  const Size& size = job.request.sizes[index];
  const TrialRows rows(job.id, manifest, size);
  RunDocument run = call.service.database().read([&](Sql& sql) {
    RunDocument stored;
    stored.trials = rows.count(sql);
    if (const auto fastest = rows.fastest(sql)) stored.fastest = describe_trial(*fastest, manifest);
    if (!call.has_token) return stored;
    auto& failures = stored.failures.emplace();
    for (const Trial& trial : rows.first_failures(sql))
      failures.push_back(describe_trial(trial, manifest));
    return stored;
  });
  run.size = name_size(size, manifest);
  const auto result = table.find(size);
  if (index >= job.sizes_done || result == nullptr || result->finalists.empty()) return run;
  AnswerDocument& answer = run.answer.emplace(table.describe(table.answer(size)));
  const Answer variant = table.answer(size, Sources::any);
  if (!variant.config.is_own_source()) {
    run.rewritten.emplace(table.describe(variant)).code = nullptr;
  } else {
    answer.unrewritten = table.why_unrewritten(variant);
  }
  return run;
}

Response describe_job(const Call& call, const Job& job, const std::string& phase,
                      int status = 200) {
  Catalog& catalog = call.service.catalog();
  const auto table = catalog.table(catalog.version(job.version), catalog.device(job.device));
  JobDocument document{summarize_job(job, table->kernel().manifest), phase, {}};
  for (std::size_t i = 0; i <= job.sizes_done && i < job.request.sizes.size(); ++i)
    document.runs.push_back(describe_run(call, job, *table, i));
  return reply(write_job_document(document), status);
}

/// Fills in the defaults. Throws InputError for a size at which nothing can be launched.
JobRequest request_for(const JobSubmission& asked, const Manifest& manifest, const Device& device) {
  JobRequest request{.sizes = asked.sizes.empty() ? manifest.sizes : std::vector<Size>{},
                     .exhaustive = asked.exhaustive,
                     .recheck = asked.recheck,
                     .shard = asked.shard,
                     .candidates = asked.candidates};
  if (asked.exhaustive) request.budget = kLongestJob;
  if (!asked.budget.empty()) request.budget = parse_duration(asked.budget);
  if (!asked.trial_timeout.empty()) request.trial_timeout = parse_duration(asked.trial_timeout);
  for (const std::string& text : asked.sizes) {
    const Size size = parse_size(text, manifest);
    require_default(manifest, device, size);
    if (std::ranges::find(request.sizes, size) == request.sizes.end())
      request.sizes.push_back(size);
  }
  return request;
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
    list.push_back(write_job_summary(summarize_job(job, kernel->manifest)));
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
    list.push_back(write_trial_document(describe_trial(trial, manifest)));
  }
  return reply(list);
}

Response post_job(const Call& call) {
  std::shared_ptr<const Kernel> kernel;
  Device device;
  const auto find_subject = [&](const std::string& name,
                                const std::string& selector) -> const Manifest& {
    call.service.offer_bundled(name);
    kernel = call.service.catalog().kernel(name);
    device = call.service.catalog().device(selector);
    return kernel->manifest;
  };
  const JobSubmission asked = read_job_submission(Field(call.body(), "the request"), find_subject);
  const JobRequest request = request_for(asked, kernel->manifest, device);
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
