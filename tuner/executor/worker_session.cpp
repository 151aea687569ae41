#include "tuner/executor/worker_session.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "tuner/executor/host.h"

namespace ndtune {
namespace {

/// A worker that takes longer than this to free its buffers is not worth keeping.
constexpr Seconds kUnloadLimit{2};
/// A request may launch the kernel several times, as when it poisons the outputs.
constexpr double kMostLaunchesPerRequest = 4;
/// A worker limits each launch itself. This is for the rest of a request, and for a driver that
/// hangs.
constexpr Seconds kSetUpAllowance = kLeastBuildLimit + Seconds(30);
/// Linux gives an AMD GPU 10 s, which is also the default trial timeout, and NVIDIA's driver less.
constexpr double kShareUnderWatchdog = 0.2;

Trial trial_of(const Config& config, const Verdict& verdict) {
  return {config,         verdict.outcome, verdict.time_us, verdict.own_local_bytes,
          verdict.detail, verdict.cause};
}

}  // namespace

void unload_and_keep(WorkerPool& pool, const Instance& instance,
                     std::unique_ptr<WorkerProcess> worker) {
  if (!worker || !worker->alive()) return;
  try {
    worker->ask(protocol::Unload{}, kUnloadLimit, {});
    pool.put_back(instance, std::move(worker));
  } catch (const std::exception&) {
    // The worker is simply not kept.
  }
}

WorkerSession::Pause::Pause(WorkerSession& session)
    : lock_(session.replacing_), worker_(session.worker_.get()) {
  if (worker_ != nullptr) worker_->set_paused(true);
}

WorkerSession::Pause::~Pause() {
  if (worker_ != nullptr) worker_->set_paused(false);
}

WorkerSession::~WorkerSession() {
  unload_and_keep(assignment_.pool, assignment_.instance, std::move(worker_));
}

/// A CPU device needs no lock here: only one job runs on it, and that pauses its own sessions.
std::shared_lock<std::shared_mutex> WorkerSession::share_host() const {
  if (assignment_.instance.device.is_cpu()) return {};
  return assignment_.pool.share_host();
}

Seconds WorkerSession::launch_limit() const {
  return assignment_.trial_timeout * (watchdog_ ? kShareUnderWatchdog : 1);
}

void WorkerSession::open() {
  retrying([&] { try_open(); });
}

void WorkerSession::try_open() {
  if (worker_ && worker_->alive()) return;
  established_ = false;
  {
    const std::scoped_lock lock(replacing_);
    worker_.reset();
    worker_ = assignment_.pool.take(assignment_.instance);
  }
  const auto host = share_host();
  const protocol::Open request{assignment_.pool.choice_of(assignment_.instance),
                               protocol::borrow(assignment_.package)};
  const auto [device, watchdog] = worker_->ask(request, kOpenLimit, stop_);
  watchdog_ = watchdog;
  if (device.id != assignment_.instance.device.id ||
      device.driver != assignment_.instance.device.driver) {
    worker_->kill();
    throw std::runtime_error("the device or its driver has changed since it was listed");
  }
}

template <typename Asked>
typename Asked::Reply WorkerSession::ask(const Asked& request, Seconds limit) {
  try {
    auto reply = worker_->ask(request, limit, stop_);
    if (reply.outcome == Outcome::build_failed || reply.outcome == Outcome::crashed)
      worker_->require_room(reply.detail);
    if (reply.tainted) worker_->kill();
    return reply;
  } catch (const WorkerLost& lost) {
    return {Verdict{.outcome = lost.outcome(), .detail = lost.what()}};
  }
}

template <typename Asked>
Trial WorkerSession::ask_sharing(const Asked& request, const Config& config, Seconds limit) {
  const auto host = share_host();
  return trial_of(config, ask(request, limit));
}

template <typename Asked>
Trial WorkerSession::launch(const Asked& request, const Config& config) {
  return ask_sharing(request, config, kMostLaunchesPerRequest * request.limit + kSetUpAllowance);
}

void WorkerSession::warm_up() {
  retrying([&] {
    try_open();
    ask_sharing(protocol::WarmUp{}, {}, kLeastBuildLimit);
  });
}

Trial WorkerSession::build(const Config& config, protocol::Form form) {
  return retrying([&] { return try_build(config, form); });
}

Trial WorkerSession::try_build(const Config& config, protocol::Form form) {
  try_open();
  Trial trial = ask_sharing(protocol::Build{size_, config, form}, config,
                            std::max(assignment_.trial_timeout, kLeastBuildLimit));
  if (trial.outcome == Outcome::crashed || trial.outcome == Outcome::timeout) {
    if (trial.outcome == Outcome::timeout) trial.cause = Cause::uncheckable;
    trial.outcome = Outcome::build_failed;
    trial.detail = "while building, " + trial.detail;
  }
  return trial;
}

void WorkerSession::aim(const Size& size, const Config& reference, const DataSet& data) {
  size_ = size;
  reference_ = reference;
  data_ = data;
  established_ = false;
}

Trial WorkerSession::establish() {
  return retrying([&] { return try_establish(); });
}

Trial WorkerSession::try_establish() {
  Trial trial = try_build(reference_, protocol::Form::plain);
  if (!trial.ok()) return trial;
  trial = launch(protocol::Establish{size_, reference_, data_, launch_limit()}, reference_);
  established_ = trial.ok();
  poisoned_ = false;
  return trial;
}

void WorkerSession::require_established() {
  try_open();
  if (!established_) {
    if (const Trial trial = try_establish(); !trial.ok()) {
      throw Accident(fmt::format(
          "the reference worked at first, but not again ({}): {}", outcome_name(trial.outcome),
          // This message is public, and a build log quotes the source.
          trial.outcome == Outcome::build_failed ? "it does not build" : trial.detail));
    }
  }
  if (std::exchange(poisoned_, true) || !may_poison_ || data_ != DataSet{}) return;
  if (launch(protocol::PoisonOutputs{launch_limit()}, reference_).ok()) return;
  may_poison_ = false;
  worker_->kill();
  require_established();
}

Trial WorkerSession::repeat() {
  return retrying([&] {
    require_established();
    return launch(protocol::Repeat{launch_limit()}, reference_);
  });
}

Trial WorkerSession::check(const Config& config, Order order, Seconds limit) {
  const auto form = order == Order::mirrored ? protocol::Form::mirrored : protocol::Form::plain;
  return retrying([&] {
    require_established();
    if (Trial built = try_build(config, form); !built.ok()) return built;
    const Seconds allowed = watchdog_ ? std::min(limit, launch_limit()) : limit;
    return launch(protocol::Check{config, form, allowed}, config);
  });
}

std::optional<Timings> WorkerSession::time(const std::vector<Config>& configs, std::size_t rounds,
                                           Seconds limit, Trial& failure) {
  return retrying([&] { return try_time(configs, rounds, limit, failure); });
}

std::optional<Timings> WorkerSession::try_time(const std::vector<Config>& configs,
                                               std::size_t rounds, Seconds limit, Trial& failure) {
  require_established();
  const bool cpu = assignment_.instance.device.is_cpu();
  const auto alone = cpu ? assignment_.pool.own_host() : std::unique_lock<std::shared_mutex>();
  const auto sharing = share_host();
  const auto foreign_time = [&] { return cpu ? busy_time() - worker_->cpu_time() : Seconds(0); };
  const Seconds foreign_before = foreign_time();
  const WorkerClock& clock = *assignment_.pool.setup().clock;
  const Seconds start = clock.running();
  protocol::Samples reply = ask(protocol::Time{configs, rounds}, limit + kLeastBuildLimit);
  failure = trial_of(configs.front(), reply);
  if (!failure.ok()) return std::nullopt;
  return Timings{
      .samples = std::move(reply.microseconds),
      .elapsed = clock.running() - start,
      .foreign = (foreign_time() - foreign_before) / static_cast<double>(usable_cores())};
}

}  // namespace ndtune
