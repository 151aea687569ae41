#pragma once

#include <condition_variable>
#include <future>
#include <map>

#include "tuner/executor/simulation.h"
#include "tuner/executor/worker_session.h"

namespace ndtune {

/// Simulates launches under Oclgrind, in workers of their own, beside whatever the device does.
/// Each launch is simulated only once. Not thread-safe.
class Simulator {
 public:
  /// At most `workers` simulate at once.
  Simulator(const Assignment& assignment, const std::stop_token& stop, std::size_t workers);
  Simulator(const Simulator&) = delete;
  Simulator& operator=(const Simulator&) = delete;
  ~Simulator();

  /// Starts the simulation, unless that has been done. The future may throw what a WorkerSession
  /// does.
  std::shared_future<Simulation> start(const Size& tuned, const Config& config,
                                       const DataSet& data);

 private:
  using Worker = std::unique_ptr<WorkerProcess>;

  Simulation simulate(const Size& tuned, const Config& config, const DataSet& data);
  /// Waits for a free worker, and has it simulate the launch.
  SimulatedLaunch launch(const protocol::Simulate& request);
  SimulatedLaunch ask(Worker& worker, const protocol::Simulate& request);

  const Assignment& assignment_;
  std::optional<Instance> instance_;  ///< empty if there is no simulator
  std::stop_source stop_;
  std::stop_callback<std::function<void()>> on_stop_;
  std::mutex mutex_;
  std::condition_variable_any freed_;
  std::vector<Worker> idle_;  ///< one for each that may start; null until it is needed
  std::map<std::tuple<Size, Config, DataSet::Kind>, std::shared_future<Simulation>> started_;
};

}  // namespace ndtune
