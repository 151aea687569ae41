#include "tuner/executor/device_executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <list>
#include <thread>

#include "tuner/executor/host.h"
#include "tuner/model/launch.h"
#include "tuner/model/settings.h"
#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

constexpr std::size_t kMostCpuSessions = 8;
constexpr std::size_t kMostBuilders = 14;
constexpr std::size_t kMostSimulators = 12;
constexpr std::int64_t kBuilderBytes = std::int64_t{1} << 30;

Seconds from_us(double microseconds) { return Seconds(1e-6 * microseconds); }

}  // namespace

DeviceExecutor::DeviceExecutor(const Assignment& assignment, const std::stop_token& stop)
    : assignment_(assignment),
      stop_(stop),
      cpu_(assignment.instance.device.is_cpu()),
      simulator_(assignment_, stop,
                 std::clamp<std::size_t>(usable_cores() * 3 / 4, 1, kMostSimulators)) {
  sessions_.emplace_back(assignment_, stop);
}

/// A session holds up to four copies of the buffers.
std::int64_t DeviceExecutor::session_bytes(const Size& size, const Config& reference) const {
  const auto plan = plan_launch(assignment_.package.kernel.manifest,
                                assignment_.instance.device.limits, size, reference);
  return 4 * (plan ? plan->buffer_bytes : 1);
}

void DeviceExecutor::aim(const Size& size, const Config& reference, const DataSet& data) {
  size_ = size;
  reference_ = reference;
  for (WorkerSession& session : sessions_) session.aim(size, reference, data);
}

void DeviceExecutor::prepare(const Size& size, const Config& reference) {
  farm_.reset();  // a run that ended early may have left one
  aim(size, reference, {});
  sessions_.front().open();
}

std::optional<Seconds> DeviceExecutor::watchdog_limit() {
  WorkerSession& session = sessions_.front();
  if (!cpu_) session.open();
  return session.has_watchdog() ? std::optional(session.launch_limit()) : std::nullopt;
}

bool DeviceExecutor::overlaps_simulations() const { return !cpu_ && usable_cores() > 2; }

/// Together, a CPU's sessions get half the memory.
void DeviceExecutor::fit_sessions(const Size& size, const Config& reference) {
  const auto fit = static_cast<std::size_t>(memory_bytes() / 2 / session_bytes(size, reference));
  const std::size_t wanted =
      std::clamp<std::size_t>(fit, 1, std::min(usable_cores(), kMostCpuSessions));
  while (sessions_.size() > wanted) sessions_.pop_back();
  while (sessions_.size() < wanted) sessions_.emplace_back(assignment_, stop_);
}

Trial DeviceExecutor::establish(const Size& size, const Config& reference, const DataSet& data) {
  launches_.clear();  // a run that ended in an error may have left some
  if (cpu_) fit_sessions(size, reference);
  aim(size, reference, data);
  if (!std::exchange(warm_, true)) {
    // The reference and its race check are built while ndtune's own kernel is.
    std::future<void> warming;
    if (sessions_.size() > 1) {
      warming = std::async(std::launch::async, &WorkerSession::warm_up, &sessions_.back());
    } else {
      sessions_.front().warm_up();
    }
    if (Trial built = sessions_.front().build(reference, protocol::Form::inspected); !built.ok())
      return built;
    sessions_.front().build(reference, protocol::Form::mirrored);
    if (warming.valid()) warming.get();
  }
  Trial trial = sessions_.front().establish();
  // Sessions that launch at once slow each other down, which must not pass for a timeout.
  while (sessions_.size() > 1 &&
         from_us(2 * trial.time_us * static_cast<double>(sessions_.size())) >
             assignment_.trial_timeout)
    sessions_.pop_back();
  slowest_us_ = trial.time_us;
  return trial;
}

Trial DeviceExecutor::check(const Config& config, Order order) {
  // The mirrored program gives up vector lanes.
  const double factor = order == Order::mirrored ? 32 : 2;
  Trial trial = sessions_.front().check(config, order,
                                        assignment_.trial_timeout + from_us(factor * slowest_us_));
  slowest_us_ = std::max(slowest_us_, trial.time_us);
  return trial;
}

std::optional<Timings> DeviceExecutor::time(const std::vector<Config>& configs,
                                            std::size_t rounds) {
  const auto launches = static_cast<double>(configs.size() * rounds);
  Trial failure;
  return sessions_.front().time(
      configs, rounds, assignment_.trial_timeout + launches * from_us(4 * slowest_us_ + 2e4),
      failure);
}

double DeviceExecutor::idle_load() {
  if (!cpu_) return 0;
  constexpr Seconds kWindow{0.15};
  const auto alone = assignment_.pool.own_host();
  const Seconds before = busy_time();
  std::this_thread::sleep_for(kWindow);
  return (busy_time() - before) / kWindow / static_cast<double>(usable_cores());
}

void DeviceExecutor::start_build(const Config& config) {
  if (!farm_) {
    // Builders may start before the buffers exist, and their contexts must leave room for those.
    const std::int64_t spare = memory_bytes() - session_bytes(size_, reference_);
    const auto fit = static_cast<std::size_t>(std::max<std::int64_t>(spare / kBuilderBytes, 0));
    farm_ = std::make_unique<BuildFarm>(assignment_, size_, reference_,
                                        std::min({usable_cores() - 1, fit, kMostBuilders}));
  }
  farm_->submit(config);
}

std::string DeviceExecutor::program_of(const Config& config) const {
  return build_options(config, assignment_.package.kernel.manifest, size_);
}

std::optional<Trial> DeviceExecutor::known_failure(const Config& config) const {
  std::optional<Trial> failed = farm_ ? farm_->failure(config) : std::nullopt;
  if (const auto known = unbuildable_.find(program_of(config)); known != unbuildable_.end())
    failed = known->second;
  if (failed) failed->config = config;
  return failed;
}

Trial DeviceExecutor::first_launch(WorkerSession& session, const Config& config,
                                   double best_us) const {
  // A launch can only be cut short by replacing the worker, which is worth it past this point.
  // On a CPU, the first launch shares the cores with the other sessions.
  const Seconds hopeless =
      Seconds(1) + from_us(10 * best_us * static_cast<double>(sessions_.size()));
  Trial trial =
      session.check(config, Order::natural, std::min(assignment_.trial_timeout, hopeless));
  if (trial.outcome == Outcome::timeout && hopeless < assignment_.trial_timeout) {
    trial.detail +=
        fmt::format(", and was cut short since the best takes {:.3g} ms", 1e-3 * best_us);
  }
  return trial;
}

/// One launch is enough for a clear loser on a GPU. On a CPU the first launch's time is spoiled.
void DeviceExecutor::estimate(WorkerSession& session, Trial& trial, double best_us) {
  if (!cpu_ && trial.time_us > std::min(1.5 * best_us + 20, 1.1 * best_us + 1000)) return;
  std::list<WorkerSession::Pause> pauses;
  for (WorkerSession& other : sessions_) {
    if (&other != &session) pauses.emplace_back(other);
  }
  std::vector<double> samples;
  if (!cpu_ && trial.time_us > kSteadyUs) samples.push_back(trial.time_us);
  const auto sample = [&](double rounds) {
    Trial failure;
    const auto timings =
        session.time({trial.config}, static_cast<std::size_t>(rounds),
                     assignment_.trial_timeout + rounds * from_us(2 * trial.time_us), failure);
    if (!timings) {
      trial = failure;
      return;
    }
    std::ranges::copy(timings->samples.front(), std::back_inserter(samples));
    trial.time_us = optimistic(samples);
  };
  sample(1);
  const double worth_us = cpu_ ? 5000 : 200;
  // After a build, a CPU's caches take a few launches to hold the buffers again.
  const bool warming = cpu_ && assignment_.package.kernel.manifest.warm_cache;
  const bool close = trial.time_us < (cpu_ ? 1.5 : 1.15) * best_us + 2;
  if (trial.ok() && (close || (warming && trial.time_us < worth_us / 4)) &&
      trial.time_us < (cpu_ ? 1e4 : kSteadyUs)) {
    sample(std::clamp(worth_us / trial.time_us, 2.0, cpu_ && !warming ? 4.0 : 9.0));
  }
}

std::vector<Trial> DeviceExecutor::screen(const std::vector<Config>& batch, double best_us,
                                          Journal& journal) {
  std::vector<Trial> trials;
  const auto finish_one = [&] {
    auto [session, trial] = launches_.await_any();
    if (trial.outcome == Outcome::build_failed)
      unbuildable_.emplace(program_of(trial.config), trial);
    if (trial.ok()) {
      journal.survived(trial.config);
      estimate(*session, trial, best_us);
    }
    if (trial.ok()) best_us = std::min(best_us, trial.time_us);
    journal.record(trials.emplace_back(std::move(trial)));
  };
  for (const Config& config : batch) {
    if (launches_.size() == sessions_.size()) finish_one();
    if (auto failed = known_failure(config)) {
      journal.record(trials.emplace_back(std::move(*failed)));
      continue;
    }
    WorkerSession& session = *std::ranges::find_if(
        sessions_, [&](const WorkerSession& each) { return !launches_.occupies(each); });
    journal.launching(config);
    launches_.start(session,
                    [=, this, &session] { return first_launch(session, config, best_us); });
  }
  // A known failure has left a session idle, which should get its next candidate first.
  if (launches_.size() == sessions_.size() || (trials.empty() && launches_.size() > 0))
    finish_one();
  return trials;
}

}  // namespace ndtune
