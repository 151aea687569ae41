#include "tuner/device_rig.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>
#include <list>
#include <thread>

#include "tuner/pool/host.h"
#include "tuner/search/statistics.h"
#include "tuner/spec/launch.h"
#include "tuner/spec/settings.h"

namespace ndtune {
namespace {

constexpr std::size_t kMostCpuStations = 8;
constexpr std::size_t kMostBuilders = 14;

Seconds from_us(double microseconds) { return Seconds(1e-6 * microseconds); }

}  // namespace

DeviceRig::DeviceRig(const Assignment& assignment, const std::stop_token& stop)
    : assignment_(assignment), stop_(stop), cpu_(assignment.instance.device.is_cpu()) {
  stations_.emplace_back(assignment_, stop);
}

Trial DeviceRig::establish(const Size& size, const Config& reference) {
  if (cpu_) {
    // Each station holds up to four copies of the buffers; together they get half the memory.
    const DeviceLimits& limits = assignment_.instance.device.limits;
    const auto plan = plan_launch(assignment_.package.kernel.manifest, limits, size, reference);
    const auto fit =
        static_cast<std::size_t>(limits.memory_bytes / 8 / (plan ? plan->buffer_bytes : 1));
    const std::size_t wanted =
        std::clamp<std::size_t>(fit, 1, std::min(usable_cores(), kMostCpuStations));
    while (stations_.size() > wanted) stations_.pop_back();
    while (stations_.size() < wanted) stations_.emplace_back(assignment_, stop_);
  }
  size_ = size;
  for (Station& station : stations_) station.aim(size, reference);
  if (stations_.size() > 1 && !std::exchange(warm_, true)) {
    auto warming = std::async(std::launch::async, &Station::warm_up, &stations_.back());
    if (Trial built = stations_.front().build(reference, "inspected"); !built.ok()) return built;
    stations_.front().build(reference, "mirrored");
    warming.get();
  }
  Trial trial = stations_.front().establish();
  slowest_us_ = trial.time_us;
  return trial;
}

Trial DeviceRig::check(const Config& config, Order order) {
  // The mirrored program gives up vector lanes.
  const double factor = order == Order::mirrored ? 32 : 2;
  Trial trial = stations_.front().check(config, order,
                                        assignment_.trial_timeout + from_us(factor * slowest_us_));
  slowest_us_ = std::max(slowest_us_, trial.time_us);
  return trial;
}

std::optional<Timings> DeviceRig::time(const std::vector<Config>& configs, std::size_t rounds) {
  const auto launches = static_cast<double>(configs.size() * rounds);
  Trial failure;
  return stations_.front().time(
      configs, rounds, assignment_.trial_timeout + launches * from_us(4 * slowest_us_ + 2e4),
      failure);
}

double DeviceRig::idle_load() {
  if (!cpu_) return 0;
  constexpr Seconds kWindow{0.15};
  const auto alone = assignment_.pool.own_host();
  const Seconds before = busy_time();
  std::this_thread::sleep_for(kWindow);
  return (busy_time() - before) / kWindow / static_cast<double>(usable_cores());
}

void DeviceRig::start_build(const Config& config) {
  if (!farm_)
    farm_ = std::make_unique<BuildFarm>(assignment_, size_,
                                        std::min(usable_cores() - 1, kMostBuilders));
  farm_->submit(config);
}

std::string DeviceRig::program_of(const Config& config) const {
  return build_options(config, assignment_.package.kernel.manifest, size_);
}

Trial DeviceRig::first_launch(Station& station, const Config& config, double best_us,
                              Journal& journal) {
  const std::string program = program_of(config);
  std::unique_lock lock(mutex_);
  std::optional<Trial> failed = farm_ ? farm_->failure(config) : std::nullopt;
  if (unbuildable_.contains(program)) failed = unbuildable_.at(program);
  if (failed) return {.config = config, .outcome = failed->outcome, .detail = failed->detail};
  homes_[program] = &station;
  lock.unlock();

  // A launch can only be cut short by replacing the worker, which is worth it past this point.
  // On a CPU, the first launch also compiles and shares the cores with the other stations.
  const Seconds hopeless =
      Seconds(cpu_ ? 4 : 1) + from_us(10 * best_us * static_cast<double>(stations_.size()));
  journal.launching(config);
  Trial trial =
      station.check(config, Order::natural, std::min(assignment_.trial_timeout, hopeless));
  if (trial.outcome == Outcome::timeout && hopeless < assignment_.trial_timeout) {
    trial.detail +=
        fmt::format(", and was cut short since the best takes {:.3g} ms", 1e-3 * best_us);
  }
  if (trial.ok()) journal.survived(config);
  lock.lock();
  if (trial.outcome == Outcome::build_failed) unbuildable_.emplace(program, trial);
  return trial;
}

/// One launch is enough for a clear loser on a GPU. On a CPU the first launch's time is spoiled.
void DeviceRig::estimate(Station& station, Trial& trial, double best_us) const {
  if (!cpu_ && trial.time_us > 1.5 * best_us + 20) return;
  std::vector<double> samples;
  const auto sample = [&](double rounds) {
    Trial failure;
    const auto timings =
        station.time({trial.config}, static_cast<std::size_t>(rounds),
                     assignment_.trial_timeout + rounds * from_us(2 * trial.time_us), failure);
    if (timings) std::ranges::copy(timings->samples.front(), std::back_inserter(samples));
    trial.time_us = timings ? optimistic(samples) : 0;
    if (!timings) trial = failure;
  };
  sample(1);
  const double worth_us = cpu_ ? 5000 : 200;
  if (trial.ok() && trial.time_us < (cpu_ ? 1.5 : 1.15) * best_us + 2 &&
      trial.time_us < (cpu_ ? 1e4 : 2e5)) {
    sample(std::clamp(worth_us / trial.time_us, 2.0, cpu_ ? 4.0 : 9.0));
  }
}

std::vector<Trial> DeviceRig::screen(const std::vector<Config>& batch, double best_us,
                                     Journal& journal) {
  std::list<Config> queue(batch.begin(), batch.end());
  std::vector<std::pair<Station*, Trial>> launched;
  const auto work = [&](Station& station) {
    for (std::unique_lock lock(mutex_); !queue.empty();) {
      // A station would rather take a program that it has built than build another's again.
      const auto next = std::ranges::min_element(queue, {}, [&](const Config& config) {
        const auto home = homes_.find(program_of(config));
        return home == homes_.end() ? 1 : home->second == &station ? 0 : 2;
      });
      const Config config = std::move(*next);
      queue.erase(next);
      lock.unlock();
      Trial trial = first_launch(station, config, best_us, journal);
      if (!trial.ok()) journal.record(trial);
      lock.lock();
      launched.emplace_back(&station, std::move(trial));
    }
  };
  {
    std::vector<std::future<void>> others;
    for (std::size_t i = 1; i < std::min(stations_.size(), batch.size()); ++i) {
      others.push_back(std::async(std::launch::async, work, std::ref(stations_[i])));
    }
    work(stations_.front());
    for (auto& other : others) other.get();
  }

  std::vector<Trial> trials;
  for (auto& [station, trial] : launched) {
    if (trial.ok()) {
      estimate(*station, trial, best_us);
      journal.record(trial);
    }
    if (trial.ok()) best_us = std::min(best_us, trial.time_us);
    trials.push_back(std::move(trial));
  }
  return trials;
}

}  // namespace ndtune
