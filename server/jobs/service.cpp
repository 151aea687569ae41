#include "server/jobs/service.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "server/store/state_folder.h"
#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/compiler/compiler.h"
#include "tuner/executor/cache.h"

namespace ndtune {
namespace {

using ChoreClock = std::chrono::steady_clock;
using Role = ServiceOptions::Role;

/// How often the daemon does its chores.
constexpr Seconds kTick{0.5};
/// An idle worker is kept this long, since a new one must load its driver again.
constexpr Seconds kWarmFor{120};
/// The compiler process starts in milliseconds, and holds far more memory than the daemon.
constexpr Seconds kCompilerWarmFor{5};
/// How often old jobs are pruned, and the cache of binaries is cut down to `kCacheBytes`.
constexpr std::chrono::minutes kTidyEvery{10};
constexpr std::uintmax_t kCacheBytes = std::uintmax_t{1} << 30;
/// Checking schedules takes at most one such part of a core, however many kernels there are.
constexpr int kScheduleCheckParts = 200;

/// One chore's failure, such as a full disk, must not stop the others or the daemon.
void attempt(const char* chore, const std::function<void()>& work) {
  try {
    work();
  } catch (const Stopped&) {
    // The loop ends.
  } catch (const std::exception& error) {
    // Chores come round on every tick, so the same error is logged only now and then.
    thread_local std::map<std::string, std::pair<std::string, ChoreClock::time_point>> logged;
    auto& [message, at] = logged[chore];
    if (message == error.what() && ChoreClock::now() - at < kTidyEvery) return;
    spdlog::error("{}: {}", chore, message = error.what());
    at = ChoreClock::now();
  }
}

}  // namespace

Service::Service(ServiceOptions options)
    : options_(std::move(options)),
      folder_(options_.kernels),
      pool_({options_.executable, options_.state / "cache"}),
      first_inventory_(
          std::async(options_.role == Role::reader ? std::launch::deferred : std::launch::async,
                     [this] { return pool_.discover(); })),
      database_(database_file(options_.state)),
      catalog_(database_) {
  compiler::cache_replies_in(options_.state);
  if (const auto& upstream = options_.upstream)
    upstream_ = std::make_unique<Upstream>(*upstream, database_, catalog_);
  const JobContext context{database_, catalog_, pool_, counters_, upstream_.get()};
  if (options_.role != Role::reader)
    scheduler_.emplace(context, demand_, options_.role == Role::daemon);
  if (options_.role != Role::daemon) return;

  register_own_kernels();
  if (const auto& schedule = options_.schedule)
    database_.write([&](Sql& sql) { save_schedule(sql, *schedule); });
  if (upstream_) upstream_->wake();
  planner_.emplace(context, scheduler(), demand_, options_.budget);
  upkeep_ = std::jthread([this](const std::stop_token& stop) { keep_current(stop); });
}

Service::~Service() {
  upkeep_ = {};
  planner_.reset();
  scheduler_.reset();
  if (options_.role != Role::tuner) return;
  pool_.kill_idle();
  // Walking a full cache takes longer than a short job, so only some commands do.
  attempt("tidying", [&] {
    const std::filesystem::path stamp = pool_.setup().cache / "tidied";
    std::error_code missing;
    const auto last = std::filesystem::last_write_time(stamp, missing);
    const auto at = std::filesystem::file_time_type::clock::now();
    if (last > at - kTidyEvery && last < at + kTidyEvery) return;
    tidy();
    if (std::filesystem::exists(stamp.parent_path())) replace_file(stamp, "");
  });
}

void Service::await_devices(std::string_view device) {
  if (listed_ || (options_.role == Role::daemon && catalog_.device_with_id(device))) return;
  std::call_once(listing_, [this] {
    attempt("listing devices", [&] { adopt(first_inventory_.get()); });
    listed_ = true;
  });
}

void Service::close() {
  if (scheduler_) scheduler_->close();
}

Scheduler& Service::scheduler() {
  if (!options_.trouble.empty()) throw Unwritable(options_.trouble);
  if (!scheduler_) fail(Fault::conflict, "no daemon is running; start one with `ndtune serve`");
  return *scheduler_;
}

std::vector<std::int64_t> Service::queue_outdated(const std::string& name) {
  if (!planner_) return {};
  if (planner_->has_room()) return plan(*planner_, name);
  plan_later(name);
  return {};
}

void Service::plan_later(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::find(unplanned_, name) == unplanned_.end()) unplanned_.push_back(name);
}

/// Takes the kernel off the waiting list, and puts it back only if the database cannot be written.
std::vector<std::int64_t> Service::plan(Planner& planner, const std::string& name) {
  {
    const std::scoped_lock lock(mutex_);
    std::erase(unplanned_, name);
  }
  try {
    return planner.queue_outdated(name);
  } catch (const Unwritable&) {
    plan_later(name);
    throw;
  }
}

void Service::plan_waiting_kernels(Planner& planner, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::deque<std::string> waiting = unplanned_;
  lock.unlock();
  if (waiting.empty()) return;
  const auto plan_all = [&](const auto& names, bool is_awaited) {
    for (const std::string& name : names) {
      if (!planner.has_room(is_awaited) || stop.stop_requested()) return;
      try {
        plan(planner, name);
      } catch (const InputError& error) {
        spdlog::warn("kernel {}: {}", name, error.what());
      }
    }
  };
  std::vector<std::string> awaited = demand_.awaited();
  const std::set<std::string_view> is_waiting(waiting.begin(), waiting.end());
  std::erase_if(awaited, [&](const std::string& name) { return !is_waiting.contains(name); });
  plan_all(awaited, true);
  plan_all(waiting, false);
}

Inventory Service::inventory() const {
  const std::scoped_lock lock(mutex_);
  return inventory_;
}

void Service::offer_bundled(const std::string& name) {
  if (options_.role == Role::daemon || !options_.trouble.empty()) return;
  const std::vector<std::string> names = bundled_names();
  const std::vector<Registration> known = catalog_.registrations();
  const bool registered = std::ranges::find(known, name, &Registration::name) != known.end();
  if (std::ranges::find(names, name) != names.end() &&
      (!registered || options_.role == Role::tuner)) {
    catalog_.add(bundled_package(name), Origin::bundled);
  }
}

bool Service::adopt(Inventory inventory) {
  const Inventory before = this->inventory();
  for (const std::string& problem : inventory.problems) {
    if (std::ranges::find(before.problems, problem) == before.problems.end())
      spdlog::warn("{}", problem);
  }
  std::vector<Device> devices(inventory.instances.size());
  std::ranges::transform(inventory.instances, devices.begin(), &Instance::device);
  catalog_.set_present(devices);
  for (Instance& instance : inventory.instances) {
    instance.device.id = catalog_.as_stored(instance.device).id;
    if (std::ranges::find(before.instances, instance) != before.instances.end()) continue;
    spdlog::info("device {}: {}, driver {}", instance.device.id, instance.device.name,
                 instance.device.driver);
  }
  for (const Instance& instance : before.instances) {
    if (std::ranges::count(catalog_.devices()->present, instance.device.id, &Device::id) == 0)
      spdlog::warn(
          "device {} is gone; its results are still served, and `ndtune doctor` may say why",
          instance.device.id);
  }
  if (devices.empty()) spdlog::info("there is no OpenCL device; only stored results can be served");
  if (scheduler_) scheduler_->set_instances(inventory.instances);
  const std::scoped_lock lock(mutex_);
  inventory_ = std::move(inventory);
  return inventory_.instances != before.instances;
}

void Service::register_own_kernels() {
  if (!folder_) {
    for (const std::string& name : bundled_names())
      catalog_.add(bundled_package(name), Origin::bundled);
    return;
  }
  std::ranges::move(folder_->changes(), std::back_inserter(unregistered_));
  while (!unregistered_.empty()) {
    const KernelPackage package = std::move(unregistered_.front());
    unregistered_.pop_front();
    try {
      if (!catalog_.add(package, Origin::folder)) continue;
    } catch (const Unwritable&) {
      unregistered_.push_front(package);
      throw;
    }
    spdlog::info("kernel {}: version {}", package.kernel.manifest.name, package.kernel.version);
    plan_later(package.kernel.manifest.name);
  }
}

/// Bundled kernels from an earlier start are still served, but take no more of the device's time.
/// Nor do captured ones, which `ndtune run` records again when the driver changes.
std::vector<Registration> Service::maintained_kernels() {
  std::vector<Registration> kernels = catalog_.registrations();
  std::erase_if(kernels, [&](const Registration& r) {
    return r.origin == Origin::captured || (folder_ && r.origin == Origin::bundled);
  });
  return kernels;
}

int Service::erase_captured() {
  const int erased = catalog_.erase_captured();
  pool_.retire(Seconds(0));
  trim_cache(pool_.setup().cache, 0);
  return erased;
}

void Service::tidy() {
  database_.write([](Sql& sql) { prune_jobs(sql, now()); }, Durability::buffered);
  trim_cache(pool_.setup().cache, kCacheBytes);
}

void Service::keep_current(const std::stop_token& stop) {
  await_devices();
  std::mutex unused;
  std::unique_lock lock(unused);
  std::condition_variable_any never;
  ChoreClock::time_point scanned = ChoreClock::now();
  ChoreClock::time_point tidied = ChoreClock::now();
  ChoreClock::time_point schedules_due;
  for (bool devices_changed = true; !stop.stop_requested();
       never.wait_for(lock, stop, kTick, [] { return false; })) {
    if (scheduler().take_device_change() || ChoreClock::now() - scanned > options_.rescan_every) {
      attempt("listing devices", [&] { devices_changed = adopt(pool_.discover(stop)); });
      scanned = ChoreClock::now();
    }
    if (folder_) attempt("reading kernels", [&] { register_own_kernels(); });
    if (std::exchange(devices_changed, false)) {
      std::deque<std::string> names;
      for (const Registration& kernel : maintained_kernels()) names.push_back(kernel.name);
      const std::scoped_lock planning(mutex_);
      unplanned_ = std::move(names);
    }
    attempt("recovering jobs", [&] { scheduler().recover(); });
    attempt("queueing", [&] { plan_waiting_kernels(*planner_, stop); });
    if (const ChoreClock::time_point start = ChoreClock::now(); start >= schedules_due) {
      attempt("schedules", [&] { planner_->queue_scheduled(maintained_kernels(), now()); });
      schedules_due = start + kScheduleCheckParts * (ChoreClock::now() - start);
    }
    catalog_.make_room();
    attempt("demand", [&] { planner_->queue_demanded(); });
    pool_.retire(kWarmFor);
    compiler::retire(kCompilerWarmFor);
    if (ChoreClock::now() - tidied > kTidyEvery &&
        scheduler().while_idle([&] { attempt("tidying", [&] { tidy(); }); })) {
      tidied = ChoreClock::now();
    }
  }
}

}  // namespace ndtune
