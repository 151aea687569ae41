#include "tuner/executor/worker_session.h"

#include <fmt/format.h>

#include "tuner/base/running_clock.h"
#include "tuner/executor/host.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

constexpr Seconds kOpenLimit{60};
/// A worker limits each launch itself. This is for the rest of a request, and for a driver that
/// hangs.
constexpr Seconds kSetUpAllowance = kLeastBuildLimit + Seconds(30);
/// Linux gives an AMD GPU 10 s, which is also the default trial timeout, and NVIDIA's driver less.
constexpr double kShareUnderWatchdog = 0.2;

}  // namespace

Json request_to_load(const char* op, const KernelPackage& package) {
  return {{"op", op}, {"kernel", write_kernel(package.kernel, true)}, {"data", package.data}};
}

void unload_and_keep(WorkerPool& pool, const Instance& instance,
                     std::unique_ptr<WorkerProcess> worker) {
  if (!worker || !worker->alive()) return;
  try {
    worker->call({{"op", "unload"}}, Seconds(2), {});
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

/// Only one job at a time has the host's cores for its device, and it pauses its own sessions.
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
  const std::filesystem::path cache = assignment_.pool.setup().cache / "programs";
  std::error_code ignored;
  std::filesystem::create_directories(cache, ignored);
  const auto host = share_host();
  Json request = request_to_load("open", assignment_.package);
  request["index"] = assignment_.instance.index;
  request["cache"] = cache;
  const Json reply = worker_->call(request, kOpenLimit, stop_);
  watchdog_ = reply.at("watchdog");
  const Device device = read_device(Field(reply, "the worker")["device"]);
  if (device.id != assignment_.instance.device.id ||
      device.driver != assignment_.instance.device.driver) {
    worker_->kill();
    throw std::runtime_error("the device or its driver has changed since it was listed");
  }
}

Trial WorkerSession::ask(const Json& request, const Config& config, Seconds limit, Json* reply) {
  try {
    Json answer = worker_->call(request, limit, stop_);
    Verdict verdict = read_verdict(answer);
    if (verdict.outcome == Outcome::build_failed || verdict.outcome == Outcome::crashed)
      worker_->require_room(verdict.detail);
    if (verdict.tainted) worker_->kill();
    if (reply != nullptr) *reply = std::move(answer);
    return {config,
            verdict.outcome,
            verdict.time_us,
            verdict.own_local_bytes,
            std::move(verdict.detail),
            verdict.cause};
  } catch (const WorkerLost& lost) {
    return {.config = config, .outcome = lost.outcome(), .detail = lost.what()};
  }
}

Trial WorkerSession::ask_sharing(const Json& request, const Config& config, Seconds limit) {
  const auto host = share_host();
  return ask(request, config, limit);
}

Trial WorkerSession::launch(Json request, const Config& config, Seconds limit) {
  constexpr double kMostLaunches = 4;
  request["limit"] = limit.count();
  return ask_sharing(request, config, kMostLaunches * limit + kSetUpAllowance);
}

void WorkerSession::warm_up() {
  retrying([&] {
    try_open();
    ask_sharing({{"op", "warm_up"}}, {}, kLeastBuildLimit);
  });
}

Trial WorkerSession::build(const Config& config, const char* form) {
  return retrying([&] { return try_build(config, form); });
}

Trial WorkerSession::try_build(const Config& config, const char* form) {
  try_open();
  Trial trial = ask_sharing({{"op", "build"},
                             {"size", write_size(size_, manifest())},
                             {"config", write_config(config, manifest())},
                             {"form", form}},
                            config, std::max(assignment_.trial_timeout, kLeastBuildLimit));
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
  Trial trial = try_build(reference_, "inspected");
  if (!trial.ok()) return trial;
  trial = launch({{"op", "establish"},
                  {"size", write_size(size_, manifest())},
                  {"config", write_config(reference_, manifest())},
                  {"data_set", write_data_set(data_)}},
                 reference_, launch_limit());
  established_ = trial.ok();
  sharpened_ = false;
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
  if (std::exchange(sharpened_, true) || !may_poison_ || data_ != DataSet{}) return;
  if (launch({{"op", "poison_outputs"}}, reference_, launch_limit()).ok()) return;
  may_poison_ = false;
  worker_->kill();
  require_established();
}

Trial WorkerSession::repeat() {
  return retrying([&] {
    require_established();
    return launch({{"op", "repeat"}}, reference_, launch_limit());
  });
}

Trial WorkerSession::check(const Config& config, Order order, Seconds limit) {
  const char* form = order == Order::mirrored ? "mirrored" : "plain";
  return retrying([&] {
    require_established();
    if (Trial built = try_build(config, form); !built.ok()) return built;
    return launch({{"op", "check"}, {"config", write_config(config, manifest())}, {"form", form}},
                  config, watchdog_ ? std::min(limit, launch_limit()) : limit);
  });
}

std::optional<Timings> WorkerSession::time(const std::vector<Config>& configs, std::size_t rounds,
                                           Seconds limit, Trial& failure) {
  return retrying([&] { return try_time(configs, rounds, limit, failure); });
}

std::optional<Timings> WorkerSession::try_time(const std::vector<Config>& configs,
                                               std::size_t rounds, Seconds limit, Trial& failure) {
  require_established();
  Json request = {{"op", "time"}, {"rounds", rounds}};
  for (const Config& config : configs)
    request["configs"].push_back(write_config(config, manifest()));

  const bool cpu = assignment_.instance.device.is_cpu();
  const auto alone = cpu ? assignment_.pool.own_host() : std::unique_lock<std::shared_mutex>();
  const auto sharing = share_host();
  const auto foreign_time = [&] { return cpu ? busy_time() - worker_->cpu_time() : Seconds(0); };
  const Seconds foreign_before = foreign_time();
  const auto start = RunningClock::now();
  Json reply;
  failure = ask(request, configs.front(), limit + kLeastBuildLimit, &reply);
  if (!failure.ok()) return std::nullopt;
  return Timings{
      .samples = reply.at("samples").get<std::vector<std::vector<double>>>(),
      .elapsed = RunningClock::now() - start,
      .foreign = (foreign_time() - foreign_before) / static_cast<double>(usable_cores())};
}

}  // namespace ndtune
