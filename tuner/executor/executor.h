#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "tuner/base/text.h"
#include "tuner/executor/protocol/data_set.h"
#include "tuner/executor/simulation.h"
#include "tuner/model/trial.h"

namespace ndtune {

/// Where a run reports as it goes. Calls may come from several threads.
class Journal {
 public:
  Journal() = default;
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  virtual ~Journal() = default;

  /// `launching` comes before a candidate's first launch, and `survived` or `record` after it. So
  /// if the launch takes the machine down, the journal shows which candidate it was.
  virtual void launching(const Config& config) = 0;
  virtual void survived(const Config& config) = 0;
  /// Replaces any earlier trial of the same configuration.
  virtual void record(const Trial& trial) = 0;
  /// The run has begun the phase with that name.
  virtual void enter(std::string_view phase) = 0;
  /// The device stood idle for this long while the search chose. Only the run's own thread calls
  /// it.
  virtual void waited_for_choice(Seconds /*time*/) {}
};

struct Timings {
  std::vector<std::vector<double>> samples;  ///< microseconds, per configuration and round
  Seconds elapsed{0};
  /// For how much of that time other programs had the device, where that can be seen.
  Seconds foreign{0};
};

enum class Order : std::uint8_t { natural, mirrored };

/// A device, as a tuning run sees it. A candidate's failure is a Trial; any call may throw Stopped,
/// or another exception if the environment is broken. Not thread-safe.
class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// Makes `size` and `data` the current ones, and the reference's output there the right one.
  virtual Trial establish(const Size& size, const Config& reference, const DataSet& data) = 0;
  /// Checks the reference against itself, with other values beside its buffers.
  virtual Trial repeat() = 0;
  /// One checked launch. Mirrored, its groups and items run in the opposite order.
  virtual Trial check(const Config& config, Order order) = 0;
  /// Checks each candidate, times it roughly, spending least on those far behind `best_us`, and
  /// records it in the journal. Returns the finished trials as soon as there is room for another
  /// candidate, so up to `width() - 1` may still be running. Each later call returns at least one
  /// of those, and no other method may be called until all have been returned.
  virtual std::vector<Trial> screen(const std::vector<Config>& batch, double best_us,
                                    Journal& journal) = 0;
  /// Interleaved rounds of checked configurations. Nothing if one of them crashed or hung.
  virtual std::optional<Timings> time(const std::vector<Config>& configs, std::size_t rounds) = 0;
  /// The share of the device that other programs take while we leave it alone, where that can be
  /// seen.
  virtual double idle_load() { return 0; }
  /// How many candidates `screen` can work on at once.
  [[nodiscard]] virtual std::size_t width() const { return 1; }

  /// On a GPU that may drive a display, the longest that a launch may take.
  virtual std::optional<Seconds> watchdog_limit() { return std::nullopt; }

  /// Checks, in a simulator, a configuration that is meant for the size `tuned`.
  virtual Simulation simulate(const Size& /*tuned*/, const Config& /*config*/,
                              const DataSet& /*data*/) {
    return {};
  }
  /// Starts that simulation early, so that it runs while the device does something else.
  virtual void start_simulation(const Size& /*tuned*/, const Config& /*config*/,
                                const DataSet& /*data*/) {}
  /// Whether simulations cost no time while they run beside the device.
  [[nodiscard]] virtual bool overlaps_simulations() const { return false; }

  /// Whether programs can be built while the device measures. The methods below are for that case.
  [[nodiscard]] virtual bool overlaps_builds() const { return false; }
  /// Opens the device, and lets builds for a size start before it is established.
  virtual void prepare(const Size& /*size*/, const Config& /*reference*/) {}
  [[nodiscard]] virtual bool has_idle_builder() const { return false; }
  virtual void start_build(const Config& /*config*/) {}
  [[nodiscard]] virtual bool is_building(const Config& /*config*/) const { return false; }
  /// Returns when a build has finished.
  virtual void await_build() {}
  /// Gives up the builds that have not finished.
  virtual void abandon_builds() {}
};

}  // namespace ndtune
