#include "server/jobs/planner.h"

#include <algorithm>

#include "tuner/base/error.h"
#include "tuner/model/settings.h"

namespace ndtune {

using Reason = JobRequest::Reason;

namespace {

/// A retune that found the device busy looks again at least this often.
constexpr std::chrono::minutes kLongestRetuneDeferral{15};
/// A size that is tuned unasked may take one such part of a device's memory, which apps need too.
constexpr std::int64_t kDemandMemoryParts = 16;

void add_sizes(const std::vector<std::string>& texts, const Manifest& manifest,
               JobRequest& request) {
  for (const std::string& text : texts) request.sizes.push_back(parse_size(text, manifest));
}

/// Adds the sizes whose results are not served in full until they have been tuned again.
void add_unchecked(Database& database, const ResultTable& table, JobRequest& request) {
  const Manifest& manifest = table.kernel().manifest;
  JobRequest candidates{.sizes = manifest.sizes};
  add_sizes(database.read([&](Sql& sql) {
    return sizes_from_older_releases(sql, {table.kernel(), table.device().id});
  }),
            manifest, candidates);
  for (const Size& size : candidates.sizes) {
    if (std::ssize(request.sizes) >= kMostSizesListed) return;
    const auto result = table.find(size);
    if (result != nullptr && table.needs_check(*result) &&
        std::ranges::count(request.sizes, size) == 0)
      request.sizes.push_back(size);
  }
}

}  // namespace

std::vector<std::int64_t> Planner::queue_outdated(const std::string& name) {
  const auto devices = context_.catalog.devices();
  std::vector<std::int64_t> ids;
  for (const Device& device : devices->present) {
    const auto table = context_.catalog.table(name, device.id);
    const Kernel& kernel = table->kernel();
    JobRequest request{.reason = Reason::outdated};
    std::ranges::copy_if(kernel.manifest.sizes, std::back_inserter(request.sizes),
                         [&](const Size& size) { return table->find(size) == nullptr; });
    add_sizes(
        context_.database.read([&](Sql& sql) { return stale_sizes(sql, kernel.version, device); }),
        kernel.manifest, request);
    add_unchecked(context_.database, *table, request);
    if (request.sizes.empty() ||
        scheduler_.has_pending(Reason::outdated, kernel.version, device.id))
      continue;
    request.budget = budget_ * request.sizes.size();
    ids.push_back(scheduler_.submit(kernel, device.id, request));
  }
  return ids;
}

void Planner::queue_retune(const Registration& registration, const Device& device,
                           const Schedule& schedule, Timestamp at) {
  if (!schedule.every || !schedule.window.contains(at) ||
      scheduler_.has_pending(Reason::schedule, registration.version, device.id))
    return;
  const Seconds every = *schedule.every;
  const Timestamp due = std::chrono::floor<std::chrono::seconds>(at - every);
  const auto sizes = context_.database.read([&](Sql& sql) {
    auto old = sizes_older_than(sql, registration.version, device.id, due);
    // A retune that failed or was cancelled has left the results old, and is not repeated until the
    // next interval.
    if (!old.empty() && last_scheduled(sql, registration.version, device.id) > due) old.clear();
    return old;
  });
  if (sizes.empty()) return;
  const auto kernel = context_.catalog.version(registration.version);
  JobRequest request{.reason = Reason::schedule,
                     .budget = budget_ * sizes.size(),
                     .recheck = true,
                     .window = schedule.window,
                     .retry = std::min<Seconds>(every, kLongestRetuneDeferral)};
  add_sizes(sizes, kernel->manifest, request);
  scheduler_.submit(*kernel, device.id, request);
}

void Planner::queue_scheduled(const std::vector<Registration>& kernels, Timestamp at) {
  const std::vector<Schedule> schedules = context_.database.read(load_schedules);
  const auto devices = context_.catalog.devices();
  for (const Device& device : devices->present) {
    for (const Registration& kernel : kernels) {
      const Schedule* schedule = schedule_for(schedules, kernel.name, device.id);
      if (schedule != nullptr && has_room()) queue_retune(kernel, device, *schedule, at);
    }
  }
}

bool Planner::may_tune(const Demand::Wish& wish, const ResultTable& table) {
  const Manifest& manifest = table.kernel().manifest;
  if (wish.size.size() != manifest.size_variables.size()) return false;
  if (const auto result = table.find(wish.size)) return table.needs_check(*result);
  if (table.count() >= manifest.sizes.size() + kMostDemandSizes) return false;
  const std::int64_t limit =
      std::min(kMostDemandBytes, table.device().limits.memory_bytes / kDemandMemoryParts);
  return table.default_answer(wish.size).plan.buffer_bytes <= limit;
}

void Planner::queue_demanded() {
  const auto devices = context_.catalog.devices();
  for (const Device& device : devices->present) {
    auto& recent = demand_jobs_[device.id];
    while (!recent.empty() && context_.clock.steady() - recent.front() > std::chrono::hours(1))
      recent.pop_front();
    if (recent.size() >= kDemandJobsPerHour ||
        scheduler_.has_pending(Reason::demand, "", device.id))
      continue;
    const auto wish = demand_.take_wish(device.id, context_.clock.steady());
    if (!wish) continue;
    const auto table = context_.catalog.table(wish->kernel, device.id);
    if (!may_tune(*wish, *table)) continue;
    scheduler_.submit(table->kernel(), device.id,
                      {.reason = Reason::demand, .sizes = {wish->size}, .budget = budget_});
    recent.push_back(context_.clock.steady());
  }
}

}  // namespace ndtune
