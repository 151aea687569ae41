#include "tuner/station.h"

#include <fmt/format.h>

#include "tuner/pool/host.h"
#include "tuner/spec/settings.h"

namespace ndtune {
namespace {

constexpr Seconds kOpenLimit{60};
constexpr Seconds kLeastBuildLimit{30};
/// For building our own kernels and filling the buffers.
constexpr Seconds kSetUpAllowance{5};

}  // namespace

Station::Pause::Pause(Station& station)
    : lock_(station.replacing_), worker_(station.worker_.get()) {
  if (worker_ != nullptr) worker_->set_paused(true);
}

Station::Pause::~Pause() {
  if (worker_ != nullptr) worker_->set_paused(false);
}

Station::~Station() {
  if (!worker_ || !worker_->alive()) return;
  try {
    worker_->call({{"op", "unload"}}, Seconds(2), {});
    assignment_.pool.put_back(assignment_.instance, std::move(worker_));
  } catch (const std::exception&) {
    // The worker is simply not kept.
  }
}

/// Only one job at a time has the host's cores for its device, and it pauses its own stations.
std::shared_lock<std::shared_mutex> Station::share_host() const {
  if (assignment_.instance.device.is_cpu()) return {};
  return assignment_.pool.share_host();
}

void Station::open() {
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
  const Json reply = worker_->call({{"op", "open"},
                                    {"index", assignment_.instance.index},
                                    {"cache", cache},
                                    {"kernel", write_kernel(assignment_.package.kernel, true)},
                                    {"data", assignment_.package.data}},
                                   kOpenLimit, stop_);
  const Device device = read_device(Field(reply, "the worker")["device"]);
  if (device.id != assignment_.instance.device.id ||
      device.driver != assignment_.instance.device.driver) {
    worker_->kill();
    throw std::runtime_error("the device or its driver has changed since it was listed");
  }
}

Trial Station::ask(const Json& request, const Config& config, Seconds limit, Json* reply) {
  try {
    Json answer = worker_->call(request, limit, stop_);
    Verdict verdict = read_verdict(answer);
    if (verdict.tainted) worker_->kill();
    if (reply != nullptr) *reply = std::move(answer);
    return {config, verdict.outcome, verdict.time_us, verdict.own_local_bytes,
            std::move(verdict.detail)};
  } catch (const WorkerLost& lost) {
    return {.config = config, .outcome = lost.outcome(), .detail = lost.what()};
  }
}

Trial Station::ask_sharing(const Json& request, const Config& config, Seconds limit) {
  const auto host = share_host();
  return ask(request, config, limit);
}

void Station::warm_up() {
  open();
  ask_sharing({{"op", "warm_up"}}, {}, kLeastBuildLimit);
}

Trial Station::build(const Config& config, const char* form) {
  open();
  Trial trial = ask_sharing({{"op", "build"},
                             {"size", write_size(size_, manifest())},
                             {"config", write_config(config, manifest())},
                             {"form", form}},
                            config, std::max(assignment_.trial_timeout, kLeastBuildLimit));
  if (trial.outcome == Outcome::crashed || trial.outcome == Outcome::timeout) {
    trial.outcome = Outcome::build_failed;
    trial.detail = "while building, " + trial.detail;
  }
  return trial;
}

void Station::aim(const Size& size, const Config& reference) {
  size_ = size;
  reference_ = reference;
  established_ = false;
}

Trial Station::establish() {
  Trial trial = build(reference_, "inspected");
  if (!trial.ok()) return trial;
  const Seconds limit = assignment_.trial_timeout + kSetUpAllowance;
  trial = ask_sharing({{"op", "establish"},
                       {"size", write_size(size_, manifest())},
                       {"config", write_config(reference_, manifest())}},
                      reference_, limit);
  if (!trial.ok()) return trial;
  if (sharpen_) {
    const Seconds few_launches = Seconds(5e-6 * trial.time_us) + kSetUpAllowance;
    if (!ask_sharing({{"op", "sharpen"}}, reference_, few_launches).ok()) {
      sharpen_ = false;
      worker_->kill();
      return establish();
    }
  }
  established_ = true;
  return trial;
}

void Station::require_established() {
  open();
  if (established_) return;
  if (const Trial trial = establish(); !trial.ok()) {
    throw std::runtime_error(fmt::format("the reference worked at first, but not again ({}): {}",
                                         outcome_name(trial.outcome), trial.detail));
  }
}

Trial Station::check(const Config& config, Order order, Seconds limit) {
  require_established();
  const char* form = order == Order::mirrored ? "mirrored" : "plain";
  if (Trial built = build(config, form); !built.ok()) return built;
  return ask_sharing(
      {{"op", "check"}, {"config", write_config(config, manifest())}, {"form", form}}, config,
      limit);
}

std::optional<Timings> Station::time(const std::vector<Config>& configs, std::size_t rounds,
                                     Seconds limit, Trial& failure) {
  require_established();
  Json request = {{"op", "time"}, {"rounds", rounds}};
  for (const Config& config : configs)
    request["configs"].push_back(write_config(config, manifest()));

  const bool cpu = assignment_.instance.device.is_cpu();
  const auto alone = cpu ? assignment_.pool.own_host() : std::unique_lock<std::shared_mutex>();
  const auto sharing = share_host();
  const auto foreign_time = [&] { return cpu ? busy_time() - worker_->cpu_time() : Seconds(0); };
  const Seconds foreign_before = foreign_time();
  const auto start = std::chrono::steady_clock::now();
  Json reply;
  failure = ask(request, configs.front(), limit, &reply);
  if (!failure.ok()) return std::nullopt;
  return Timings{
      .samples = reply.at("samples").get<std::vector<std::vector<double>>>(),
      .elapsed = std::chrono::steady_clock::now() - start,
      .foreign = (foreign_time() - foreign_before) / static_cast<double>(usable_cores())};
}

}  // namespace ndtune
