#include "tuner/executor/simulator.h"

#include "tuner/executor/simulator_library.h"
#include "tuner/search/small_sizes.h"

namespace ndtune {
namespace {

/// For a small size, which is chosen so that its simulation can finish.
constexpr Seconds kSmallLimit{4};
/// For a tuned size that has a smaller stand-in. It seldom finishes, so it gets little time.
constexpr Seconds kTunedLimit{1};
/// A simulation this short is cheap to repeat with the slower check for unwritten values.
constexpr double kLightUs = 25e3;

}  // namespace

Simulator::Simulator(const Assignment& assignment, const std::stop_token& stop, std::size_t workers)
    : assignment_(assignment), on_stop_(stop, [this] { stop_.request_stop(); }), idle_(workers) {
  // A recorded launch is the app's own, at the one size that its data suits.
  if (const auto library = find_simulator();
      library && !assignment.package.kernel.manifest.captured)
    instance_ = Instance{.driver_library = *library};
}

Simulator::~Simulator() {
  stop_.request_stop();
  for (const auto& [key, simulation] : started_) simulation.wait();
  for (Worker& worker : idle_) {
    if (worker && instance_) unload_and_keep(assignment_.pool, *instance_, std::move(worker));
  }
}

std::shared_future<Simulation> Simulator::start(const Size& tuned, const Config& config,
                                                const DataSet& data) {
  const auto [entry, fresh] = started_.try_emplace({tuned, config, data.kind});
  if (fresh) {
    entry->second = std::async(instance_ ? std::launch::async : std::launch::deferred,
                               &Simulator::simulate, this, tuned, config, data);
  }
  return entry->second;
}

SimulatedLaunch Simulator::ask(Worker& worker, const protocol::Simulate& request) {
  const auto host = assignment_.pool.share_host();
  try {
    if (instance_ && (!worker || !worker->alive())) {
      worker = assignment_.pool.take(*instance_);
      worker->ask(protocol::Load{protocol::borrow(assignment_.package)}, kLeastBuildLimit,
                  stop_.get_token());
    }
    protocol::SimulationReport report = worker->ask(request, kLeastBuildLimit, stop_.get_token());
    if (report.tainted) worker->kill();
    return {.complete = report.complete,
            .findings = std::move(report.findings),
            .unsupported = !report.complete && !report.tainted,
            .time_us = report.time_us};
  } catch (const Stopped&) {
    throw;
  } catch (const Accident&) {
    throw;
  } catch (const std::runtime_error&) {
    return {.unsupported = true};  // Oclgrind lacks some of OpenCL, and crashes on some more
  }
}

SimulatedLaunch Simulator::launch(const protocol::Simulate& request) {
  std::unique_lock lock(mutex_);
  if (!freed_.wait(lock, stop_.get_token(), [&] { return !idle_.empty(); })) throw Stopped();
  const auto give_back = [this](Worker* used) {
    const std::scoped_lock returning(mutex_);
    idle_.push_back(std::move(*used));
    freed_.notify_one();
  };
  Worker worker = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  const std::unique_ptr<Worker, decltype(give_back)> lease(&worker, give_back);

  return retrying([&] { return ask(worker, request); });
}

Simulation Simulator::simulate(const Size& tuned, const Config& config, const DataSet& data) {
  if (!instance_) return {};
  const Manifest& manifest = assignment_.package.kernel.manifest;
  const Device& device = assignment_.instance.device;
  const bool shrinks = small_size(manifest, device.limits, tuned, {config}) != tuned;
  const auto simulate_at = [&](const Size& size, Scrutiny scrutiny) {
    // Bounds are checked without the optimiser, which may remove an access out of bounds. The
    // slower checks need it to finish in time.
    protocol::Simulate request{.size = size,
                               .config = config,
                               .data = data,
                               .device = device,
                               .limit = size == tuned && shrinks ? kTunedLimit : kSmallLimit,
                               .scrutiny = scrutiny,
                               .optimised = scrutiny != Scrutiny::bounds};
    SimulatedLaunch seen = launch(request);
    // The optimiser may also remove the use of an unwritten value, so a light launch is checked for
    // those without it.
    if (scrutiny == Scrutiny::bounds && manifest.groups.any() && data == DataSet{} &&
        seen.complete && seen.findings.empty() && seen.time_us < kLightUs) {
      request.scrutiny = Scrutiny::unwritten;
      seen.findings = launch(request).findings;
    }
    if (!seen.unsupported || scrutiny == Scrutiny::bounds) return seen;
    // Oclgrind does not know every instruction that the optimiser makes.
    request.optimised = false;
    return launch(request);
  };
  return simulate_launch(manifest, device.limits, tuned, config, data == DataSet{}, simulate_at);
}

}  // namespace ndtune
