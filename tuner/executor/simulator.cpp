#include "tuner/executor/simulator.h"

#include "tuner/executor/simulator_library.h"
#include "tuner/model/settings.h"
#include "tuner/search/small_sizes.h"

namespace ndtune {
namespace {

constexpr Seconds kSmallLimit{4};
constexpr Seconds kTunedLimit{1};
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

SimulatedLaunch Simulator::ask(Worker& worker, const Json& request) {
  const auto host = assignment_.pool.share_host();
  try {
    if (instance_ && (!worker || !worker->alive())) {
      worker = assignment_.pool.take(*instance_);
      worker->call(request_to_load("load", assignment_.package), kLeastBuildLimit,
                   stop_.get_token());
    }
    const Json reply = worker->call(request, kLeastBuildLimit, stop_.get_token());
    if (reply.at("tainted") == true) worker->kill();
    SimulatedLaunch seen{.complete = reply.value("complete", false)};
    seen.time_us = reply.at("time_us");
    seen.unsupported = !seen.complete && reply.at("tainted") == false;
    for (const Json& finding : reply.value("findings", Json::array()))
      seen.findings.push_back({finding.at("kind"), finding.at("detail")});
    return seen;
  } catch (const Stopped&) {
    throw;
  } catch (const Accident&) {
    throw;
  } catch (const std::runtime_error&) {
    return {.unsupported = true};  // Oclgrind lacks some of OpenCL, and crashes on some more
  }
}

SimulatedLaunch Simulator::launch(const Json& request) {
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
    // An optimiser may remove an access out of bounds, and makes the slower checks affordable.
    Json request = {{"op", "simulate"},
                    {"size", write_size(size, manifest)},
                    {"config", write_config(config, manifest)},
                    {"data_set", write_data_set(data)},
                    {"device", write_device(device)},
                    {"limit", (size == tuned && shrinks ? kTunedLimit : kSmallLimit).count()},
                    {"scrutiny", scrutiny},
                    {"optimised", scrutiny != Scrutiny::bounds}};
    SimulatedLaunch seen = launch(request);
    // It may also remove the use of an unwritten value, so a light launch gets that check as it is.
    if (scrutiny == Scrutiny::bounds && manifest.groups.any() && data == DataSet{} &&
        seen.complete && seen.findings.empty() && seen.time_us < kLightUs) {
      request["scrutiny"] = Scrutiny::unwritten;
      seen.findings = launch(request).findings;
    }
    if (!seen.unsupported || scrutiny == Scrutiny::bounds) return seen;
    // Oclgrind does not know every instruction that the optimiser makes.
    request["optimised"] = false;
    return launch(request);
  };
  return simulate_launch(manifest, device.limits, tuned, config, data == DataSet{}, simulate_at);
}

}  // namespace ndtune
