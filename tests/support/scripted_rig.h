#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <random>

#include "tuner/rig.h"

namespace ndtune::testing {

class ListJournal final : public Journal {
 public:
  void launching(const Config& /*config*/) override {}
  void survived(const Config& /*config*/) override {}
  void record(const Trial& trial) override { trials[trial.config] = trial; }
  void enter(std::string_view phase) override { phases.emplace_back(phase); }

  std::map<Config, Trial> trials;
  std::vector<std::string> phases;
};

/// A device whose times and faults a test makes up.
class ScriptedRig final : public Rig {
 public:
  Trial establish(const Size& size, const Config& reference) override {
    size_ = size;
    return check(reference, Order::natural);
  }

  Trial check(const Config& config, Order order) override {
    return {config, outcome(config, size_, order), time_us(config), 0, "as scripted"};
  }

  std::vector<Trial> screen(const std::vector<Config>& batch, double /*best_us*/,
                            Journal& journal) override {
    std::ranges::copy(batch, std::back_inserter(out));
    std::vector<Trial> trials;
    while (!out.empty() && (trials.empty() || out.size() >= stations)) {
      std::ranges::shuffle(out, random);
      const Config& config = screened.emplace_back(out.back());
      out.pop_back();
      Trial& trial = trials.emplace_back(check(config, Order::natural));
      trial.time_us *= luck(config);
      journal.record(trial);
    }
    return trials;
  }

  [[nodiscard]] std::size_t width() const override { return stations; }

  std::optional<Timings> time(const std::vector<Config>& configs, std::size_t rounds) override {
    if (!out.empty()) throw std::logic_error("timing beside candidates that are still out");
    Timings timings{.elapsed = Seconds(1e-3 * static_cast<double>(rounds))};
    timings.foreign = foreign_load * timings.elapsed + Seconds(foreign_load > 0 ? 0.01 : 0);
    std::lognormal_distribution<double> jitter(0, noise);
    for (const Config& config : configs) {
      if (crashes_when_timed == config) return std::nullopt;
      for (double& sample : timings.samples.emplace_back(rounds))
        sample = time_us(config) * jitter(random);
    }
    return timings;
  }

  std::function<double(const Config&)> time_us = [](const Config&) { return 100; };
  std::function<Outcome(const Config&, const Size&, Order)> outcome =
      [](const Config&, const Size&, Order) { return Outcome::ok; };
  std::function<double(const Config&)> luck = [](const Config&) {
    return 1;
  };  ///< distorts rough times only
  std::optional<Config> crashes_when_timed;
  double noise = 1e-4;
  double foreign_load = 0;
  std::mt19937 random{1};
  std::size_t stations = 1;
  std::vector<Config> out;
  std::vector<Config> screened;

 private:
  Size size_;
};

}  // namespace ndtune::testing
