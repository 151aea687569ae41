#include "server/jobs/planner.h"

#include <algorithm>

#include "tuner/spec/error.h"

namespace ndtune {

using Reason = JobRequest::Reason;

std::vector<std::int64_t> Planner::queue_outdated(const std::string& name) {
  const auto kernel = workshop_.catalog.kernel(name);
  const auto devices = workshop_.catalog.devices();
  std::vector<std::int64_t> ids;
  for (const Device& device : devices->present) {
    const auto table = workshop_.catalog.table(kernel, device);
    JobRequest request{.reason = Reason::outdated};
    std::ranges::copy_if(kernel->manifest.sizes, std::back_inserter(request.sizes),
                         [&](const Size& size) { return table->find(size) == nullptr; });
    for (const Result& result : table->results()) {
      if (result.driver != device.driver) request.sizes.push_back(result.size);
    }
    if (request.sizes.empty() ||
        scheduler_.has_pending(Reason::outdated, kernel->version, device.id))
      continue;
    request.budget = budget_ * request.sizes.size();
    ids.push_back(scheduler_.submit(*kernel, device.id, request));
  }
  return ids;
}

void Planner::queue_scheduled(const std::vector<std::string>& names, Timestamp at) {
  const std::vector<Schedule> schedules = workshop_.database.read(load_schedules);
  const auto devices = workshop_.catalog.devices();
  for (const Device& device : devices->present) {
    for (const std::string& name : names) {
      const Schedule* schedule = schedule_for(schedules, name, device.id);
      if (schedule == nullptr || !schedule->every || !schedule->window.contains(at)) continue;
      const Seconds every = *schedule->every;
      const auto table = workshop_.catalog.table(name, device.id);
      const Kernel& kernel = table->kernel();
      JobRequest request{.reason = Reason::schedule,
                         .recheck = true,
                         .window = schedule->window,
                         .retry = std::min<Seconds>(every, std::chrono::minutes(15))};
      for (const Result& result : table->results()) {
        if (result.at + every <= at) request.sizes.push_back(result.size);
      }
      if (request.sizes.empty() ||
          scheduler_.has_pending(Reason::schedule, kernel.version, device.id))
        continue;
      // A retune that failed or was cancelled has left the results old, and waits for its next
      // turn.
      const auto last = workshop_.database.read(
          [&](Sql& sql) { return last_scheduled(sql, kernel.version, device.id); });
      if (last && *last + every > at) continue;
      request.budget = budget_ * request.sizes.size();
      scheduler_.submit(kernel, device.id, request);
    }
  }
}

bool Planner::may_tune(const Demand::Wish& wish, const ResultTable& table) {
  const Manifest& manifest = table.kernel().manifest;
  if (wish.size.size() != manifest.size_variables.size() || table.find(wish.size) != nullptr ||
      table.results().size() >= manifest.sizes.size() + kMostDemandSizes) {
    return false;
  }
  const std::int64_t limit = std::min(kMostDemandBytes, table.device().limits.memory_bytes / 16);
  return table.default_answer(wish.size).plan.buffer_bytes <= limit;
}

void Planner::queue_demanded() {
  const auto devices = workshop_.catalog.devices();
  for (const Device& device : devices->present) {
    auto& recent = demand_jobs_[device.id];
    while (!recent.empty() && Demand::Clock::now() - recent.front() > std::chrono::hours(1))
      recent.pop_front();
    if (recent.size() >= kDemandJobsPerHour ||
        scheduler_.has_pending(Reason::demand, "", device.id))
      continue;
    const auto wish = demand_.take_wish(device.id);
    if (!wish) continue;
    const auto table = workshop_.catalog.table(wish->kernel, device.id);
    if (!may_tune(*wish, *table)) continue;
    scheduler_.submit(table->kernel(), device.id,
                      {.reason = Reason::demand, .sizes = {wish->size}, .budget = budget_});
    recent.push_back(Demand::Clock::now());
  }
}

}  // namespace ndtune
