#pragma once

#include <deque>

#include "tuner/executor/build_farm.h"
#include "tuner/executor/launches.h"
#include "tuner/executor/simulator.h"
#include "tuner/executor/worker_session.h"

namespace ndtune {

/// A real device, through worker processes.
///
/// A GPU has one measuring worker, fed by builders. On a CPU device building would spoil the
/// timing, and drivers compile again for each local size. So there, several workers build and check
/// candidates side by side, and are paused while one of them times its own.
class DeviceExecutor final : public Executor {
 public:
  DeviceExecutor(const Assignment& assignment, const std::stop_token& stop);

  Trial establish(const Size& size, const Config& reference, const DataSet& data) override;
  Trial repeat() override { return sessions_.front().repeat(); }
  Trial check(const Config& config, Order order) override;
  std::vector<Trial> screen(const std::vector<Config>& batch, double best_us,
                            Journal& journal) override;
  std::optional<Timings> time(const std::vector<Config>& configs, std::size_t rounds) override;
  double idle_load() override;
  [[nodiscard]] std::size_t width() const override { return sessions_.size(); }
  std::optional<Seconds> watchdog_limit() override;

  Simulation simulate(const Size& tuned, const Config& config, const DataSet& data) override {
    return simulator_.start(tuned, config, data).get();
  }
  void start_simulation(const Size& tuned, const Config& config, const DataSet& data) override {
    simulator_.start(tuned, config, data);
  }
  [[nodiscard]] bool overlaps_simulations() const override;

  [[nodiscard]] bool overlaps_builds() const override { return !cpu_; }
  void prepare(const Size& size, const Config& reference) override;
  [[nodiscard]] bool has_idle_builder() const override {
    return !cpu_ && (!farm_ || farm_->has_room());
  }
  void start_build(const Config& config) override;
  [[nodiscard]] bool is_building(const Config& config) const override {
    return farm_ && farm_->is_pending(config);
  }
  void await_build() override { farm_->await(sessions_.front(), stop_); }
  void abandon_builds() override { farm_.reset(); }

 private:
  [[nodiscard]] std::int64_t memory_bytes() const {
    return assignment_.instance.device.limits.memory_bytes;
  }
  [[nodiscard]] std::int64_t session_bytes(const Size& size, const Config& reference) const;
  void aim(const Size& size, const Config& reference, const DataSet& data);
  void fit_sessions(const Size& size, const Config& reference);
  [[nodiscard]] std::string program_of(const Config& config) const;
  [[nodiscard]] std::optional<Trial> known_failure(const Config& config) const;
  Trial first_launch(WorkerSession& session, const Config& config, double best_us) const;
  void estimate(WorkerSession& session, Trial& trial, double best_us);

  Assignment assignment_;
  std::stop_token stop_;
  Size size_;
  Config reference_;
  bool cpu_;
  bool warm_ = false;
  std::deque<WorkerSession> sessions_;
  Simulator simulator_;
  std::unique_ptr<BuildFarm> farm_;
  std::map<std::string, Trial> unbuildable_;  ///< by build options
  double slowest_us_ = 0;                     ///< of the launches that `check` has seen
  Launches launches_;                         ///< last, since its threads use the rest
};

}  // namespace ndtune
