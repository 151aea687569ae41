#include "tuner/executor/device_executor.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <list>
#include <thread>

#include "tuner/executor/host.h"
#include "tuner/executor/screening.h"
#include "tuner/model/launch.h"
#include "tuner/model/settings.h"
#include "tuner/search/statistics.h"

namespace ndtune {
namespace {

// Caps on the workers of one job, since each holds its own copy of a driver and its compiler.
constexpr std::size_t kMostCpuSessions = 8;
constexpr std::size_t kMostBuilders = 14;
constexpr std::size_t kMostSimulators = 12;
/// The device memory that is set aside for each builder's context.
constexpr std::int64_t kBuilderBytes = std::int64_t{1} << 30;

/// A limit allows a launch to take this many times as long as it did before.
constexpr double kLaunchSlack = 2;
/// The same for the mirrored program, which gives up vector lanes.
constexpr double kMirroredSlack = 32;
/// The same for a timed launch, before which buffers are restored and caches evicted.
constexpr double kTimedSlack = 4;
/// What that restoring and evicting may take, however short the launch is.
constexpr double kTimedOverheadUs = 2e4;
/// A first launch is cut short once it has taken this many times as long as the best...
constexpr double kHopelessRatio = 10;
/// ...and this much more, because cutting it short means replacing the worker.
constexpr Seconds kReplacementCost{1};
/// The system counts busy time in ticks of 10 ms, so a sample of the load needs a good many.
constexpr Seconds kLoadWindow{0.15};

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

std::int64_t DeviceExecutor::session_bytes(const Size& size, const Config& reference) const {
  const auto plan = plan_launch(assignment_.package.kernel.manifest,
                                assignment_.instance.device.limits, size, reference);
  return kBufferCopies * (plan ? plan->buffer_bytes : 1);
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

/// Gives a CPU device one session per core, as far as their buffers fit in half of its memory.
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
  if (std::string why = assignment_.objection ? assignment_.objection(reference.params) : "";
      !why.empty()) {
    // The driver's own errors come first.
    const Trial built = sessions_.front().build(reference, protocol::Form::plain);
    return built.outcome == Outcome::build_failed
               ? built
               : Trial{.config = reference, .outcome = Outcome::refused, .detail = std::move(why)};
  }
  if (!std::exchange(warm_, true)) {
    // Build the reference and its mirrored form while ndtune's own kernels are being built.
    std::future<void> warming;
    if (sessions_.size() > 1) {
      warming = std::async(std::launch::async, &WorkerSession::warm_up, &sessions_.back());
    } else {
      sessions_.front().warm_up();
    }
    if (Trial built = sessions_.front().build(reference, protocol::Form::plain); !built.ok())
      return built;
    sessions_.front().build(reference, protocol::Form::mirrored);
    if (warming.valid()) warming.get();
  }
  Trial trial = sessions_.front().establish();
  // Sessions that launch at once slow each other down, which must not pass for a timeout.
  while (sessions_.size() > 1 &&
         from_us(kLaunchSlack * trial.time_us * static_cast<double>(sessions_.size())) >
             assignment_.trial_timeout)
    sessions_.pop_back();
  slowest_us_ = trial.time_us;
  return trial;
}

Trial DeviceExecutor::check(const Config& config, Order order) {
  const double factor = order == Order::mirrored ? kMirroredSlack : kLaunchSlack;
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
      configs, rounds,
      assignment_.trial_timeout + launches * from_us(kTimedSlack * slowest_us_ + kTimedOverheadUs),
      failure);
}

double DeviceExecutor::idle_load() {
  if (!cpu_) return 0;
  const auto alone = assignment_.pool.own_host();
  const Seconds before = busy_time();
  std::this_thread::sleep_for(kLoadWindow);
  return (busy_time() - before) / kLoadWindow / static_cast<double>(usable_cores());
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
  // On a CPU, the first launch shares the cores with the other sessions.
  const Seconds hopeless =
      kReplacementCost + from_us(kHopelessRatio * best_us * static_cast<double>(sessions_.size()));
  Trial trial =
      session.check(config, Order::natural, std::min(assignment_.trial_timeout, hopeless));
  if (trial.outcome == Outcome::timeout && hopeless < assignment_.trial_timeout) {
    trial.detail +=
        fmt::format(", and was cut short since the best takes {:.3g} ms", 1e-3 * best_us);
  }
  return trial;
}

/// Times a candidate that has passed its check, well enough to steer the search. On a CPU, the
/// checked launch shared the cores with other sessions, so its time is not used.
void DeviceExecutor::estimate(WorkerSession& session, Trial& trial, double best_us) {
  if (!cpu_ && is_clear_loser_on_gpu(trial.time_us, best_us)) return;
  std::list<WorkerSession::Pause> pauses;
  for (WorkerSession& other : sessions_) {
    if (&other != &session) pauses.emplace_back(other);
  }
  std::vector<double> samples;
  if (!cpu_ && trial.time_us > kSteadyUs) samples.push_back(trial.time_us);
  const auto sample = [&](double rounds) {
    Trial failure;
    const auto timings = session.time(
        {trial.config}, static_cast<std::size_t>(rounds),
        assignment_.trial_timeout + rounds * from_us(kLaunchSlack * trial.time_us), failure);
    if (!timings) {
      trial = failure;
      return;
    }
    std::ranges::copy(timings->samples.front(), std::back_inserter(samples));
    trial.time_us = optimistic(samples);
  };
  sample(1);
  if (!trial.ok()) return;
  const bool warm_cache = assignment_.package.kernel.manifest.warm_cache;
  if (const double more = further_rounds(trial.time_us, best_us, cpu_, warm_cache); more > 0)
    sample(more);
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
  // If a known failure has left a session idle, return at once so that it gets a candidate.
  if (launches_.size() == sessions_.size() || (trials.empty() && launches_.size() > 0))
    finish_one();
  return trials;
}

}  // namespace ndtune
