#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <random>

#include "tuner/executor/executor.h"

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
class ScriptedExecutor final : public Executor {
 public:
  Trial establish(const Size& size, const Config& reference, const DataSet& data) override {
    size_ = size;
    reference_ = reference;
    data_ = data;
    established.emplace_back(size, data);
    if (!builds_before_reference) builds_before_reference = started.size();
    return check(reference, Order::natural);
  }

  Trial repeat() override { return check(reference_, Order::natural); }

  Trial check(const Config& config, Order order) override {
    const Outcome result =
        fails_on(config, size_, data_) ? Outcome::wrong : outcome(config, size_, order);
    return {config, result,        time_us(config),
            0,      "as scripted", result == Outcome::ok ? Cause::unknown : cause};
  }

  Simulation simulate(const Size& /*tuned*/, const Config& config,
                      const DataSet& /*data*/) override {
    return simulation(config);
  }
  std::optional<Seconds> watchdog_limit() override { return watchdog; }

  std::vector<Trial> screen(const std::vector<Config>& batch, double /*best_us*/,
                            Journal& journal) override {
    if (std::ranges::any_of(batch, [&](const Config& config) { return is_building(config); }))
      throw std::logic_error("screening a program that is still being built");
    std::ranges::copy(batch, std::back_inserter(out));
    std::vector<Trial> trials;
    while (!out.empty() && (trials.empty() || out.size() >= sessions)) {
      std::ranges::shuffle(out, random);
      const Config& config = screened.emplace_back(out.back());
      out.pop_back();
      Trial& trial = trials.emplace_back(check(config, Order::natural));
      trial.time_us *= luck(config);
      journal.record(trial);
    }
    return trials;
  }

  [[nodiscard]] std::size_t width() const override { return sessions; }

  [[nodiscard]] bool overlaps_builds() const override { return builders > 0; }
  [[nodiscard]] bool has_idle_builder() const override { return building.size() < builders; }
  void start_build(const Config& config) override {
    building.push_back(started.emplace_back(config));
  }
  [[nodiscard]] bool is_building(const Config& config) const override {
    return std::ranges::find(building, config) != building.end();
  }
  void await_build() override {
    std::ranges::shuffle(building, random);
    building.pop_back();
  }
  void abandon_builds() override { building.clear(); }

  std::optional<Timings> time(const std::vector<Config>& configs, std::size_t rounds) override {
    if (!out.empty()) throw std::logic_error("timing beside candidates that are still out");
    Timings timings{.elapsed = round_time * static_cast<double>(rounds)};
    timings.foreign = foreign_load * timings.elapsed + Seconds(foreign_load > 0 ? 0.01 : 0);
    std::lognormal_distribution<double> jitter(0, noise);
    for (const Config& config : configs) {
      if (crashes_when_timed == config) return std::nullopt;
      timed[config] += rounds;
      for (double& sample : timings.samples.emplace_back(rounds))
        sample = time_us(config) * jitter(random);
    }
    return timings;
  }

  std::function<double(const Config&)> time_us = [](const Config&) { return 100; };
  std::function<Outcome(const Config&, const Size&, Order)> outcome =
      [](const Config&, const Size&, Order) { return Outcome::ok; };
  std::function<bool(const Config&, const Size&, const DataSet&)> fails_on =
      [](const Config&, const Size&, const DataSet&) { return false; };
  std::function<Simulation(const Config&)> simulation = [](const Config&) {
    return Simulation{.ran = true};
  };
  Cause cause = Cause::unknown;  ///< of every failure
  std::optional<Seconds> watchdog;
  std::vector<std::pair<Size, DataSet>> established;
  std::function<double(const Config&)> luck = [](const Config&) {
    return 1;
  };  ///< distorts rough times only
  std::optional<Config> crashes_when_timed;
  double noise = 1e-4;
  double foreign_load = 0;
  std::mt19937 random{1};
  std::size_t sessions = 1;
  std::size_t builders = 0;
  Seconds round_time{1e-3};
  std::optional<std::size_t> builds_before_reference;
  std::vector<Config> started;
  std::vector<Config> building;
  std::map<Config, std::size_t> timed;  ///< how many samples each has had
  std::vector<Config> out;
  std::vector<Config> screened;

 private:
  Size size_;
  Config reference_;
  DataSet data_;
};

}  // namespace ndtune::testing
