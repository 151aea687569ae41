#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/support/helpers.h"
#include "tuner/executor/worker_pool.h"

namespace ndtune::testing {

/// Time that passes only when a test, or a scripted worker, says so.
class ManualWorkerClock final : public WorkerClock {
 public:
  [[nodiscard]] Seconds steady() const override { return Seconds(running_ + suspended_); }
  [[nodiscard]] Seconds running() const override { return Seconds(running_); }

  void advance(Seconds time) { running_ += time.count(); }
  /// Time passes with this process suspended.
  void suspend(Seconds time) { suspended_ += time.count(); }

 private:
  std::atomic<double> running_ = 0;
  std::atomic<double> suspended_ = 0;
};

/// What a scripted worker does with one request. By default, it succeeds at once.
struct WorkerAct {
  Seconds takes{0};  ///< not counting the time for which it is stopped
  std::optional<protocol::Reply> reply = {};
  std::optional<WorkerExit> dies = {};
  bool stopped_from_outside = false;
  /// Called at each tick of the clock, with the time since the request came.
  std::function<void(Seconds)> meanwhile = {};
};

/// A pool whose workers follow a script, on a manual clock. Messages go through the real codec.
/// Only one of the workers may be busy at a time.
class ScriptedWorkers {
 public:
  static constexpr Seconds kTick{0.125};
  static constexpr Seconds kForever{1e9};
  static constexpr double kLaunchUs = 100;

  /// Has the next `times` requests of that type end in `act`.
  template <typename Asked>
  void on(const WorkerAct& act, int times = 1) {
    rules_.push_back({protocol::Request(Asked{}).index(), act, times});
  }

  /// The requests of that type so far, in order.
  template <typename Asked>
  [[nodiscard]] std::vector<Asked> received() const {
    std::vector<Asked> found;
    for (const protocol::Request& request : requests_) {
      if (const auto* asked = std::get_if<Asked>(&request)) found.push_back(*asked);
    }
    return found;
  }

  /// The operations that each worker has been asked for, separated by spaces.
  std::vector<std::string> transcripts;
  int living = 0;
  std::string lack_of_room;  ///< what every worker says about its disk
  std::shared_ptr<ManualWorkerClock> clock = std::make_shared<ManualWorkerClock>();
  Instance instance{a_gpu(), "libscripted.so", 0, "card"};
  bool watchdog = false;

 private:
  struct Rule {
    std::size_t request = 0;
    WorkerAct act;
    int times = 0;
  };

  class Link final : public WorkerLink {
   public:
    explicit Link(ScriptedWorkers& all) : all_(all), number_(all.transcripts.size()) {
      all.transcripts.emplace_back();
      ++all.living;
    }
    ~Link() override { kill(); }

    std::optional<Json> exchange(const Json& message,
                                 const std::function<bool()>& keep_waiting) override {
      std::string& transcript = all_.transcripts[number_];
      transcript += (transcript.empty() ? "" : " ") + message.at("op").get<std::string>();
      act_ = {};
      Json reply = protocol::respond(codec_, message, [&](const protocol::Request& request) {
        act_ = all_.act_for(request);
        return act_.reply.value_or(all_.success(request));
      });
      for (Seconds worked{0}, waited{0}; keep_waiting(); waited += kTick) {
        if (worked >= act_.takes) return finish(std::move(reply));
        if (act_.meanwhile) act_.meanwhile(waited);
        if (!is_stopped()) worked += kTick;
        all_.clock->advance(kTick);
      }
      return std::nullopt;
    }

    void kill() override { all_.living -= std::exchange(alive_, false) ? 1 : 0; }
    WorkerExit await_exit() override { return act_.dies.value_or(WorkerExit{"Killed"}); }
    void set_paused(bool paused) override { paused_ = paused; }
    [[nodiscard]] bool alive() const override { return alive_; }
    [[nodiscard]] bool is_stopped() const override { return paused_ || act_.stopped_from_outside; }
    [[nodiscard]] Seconds cpu_time() const override { return Seconds(0); }
    [[nodiscard]] std::string lack_of_build_room() const override { return all_.lack_of_room; }

   private:
    std::optional<Json> finish(Json reply) {
      if (act_.dies) kill();
      if (!alive_) return std::nullopt;
      return std::optional<Json>(std::in_place, std::move(reply));
    }

    ScriptedWorkers& all_;
    std::size_t number_;
    protocol::RequestCodec codec_;
    WorkerAct act_;
    bool alive_ = true;
    bool paused_ = false;
  };

  WorkerAct act_for(const protocol::Request& request) {
    requests_.push_back(request);
    for (Rule& rule : rules_) {
      if (rule.request != request.index() || rule.times == 0) continue;
      --rule.times;
      return rule.act;
    }
    return {};
  }

  [[nodiscard]] protocol::Reply success(const protocol::Request& request) const {
    if (std::holds_alternative<protocol::Open>(request))
      return protocol::OpenedDevice{instance.device, watchdog};
    if (std::holds_alternative<protocol::ProbeMacros>(request)) return protocol::MacroValues{};
    if (const auto* time = std::get_if<protocol::Time>(&request)) {
      return protocol::Samples{
          {}, std::vector(time->configs.size(), std::vector(time->rounds, kLaunchUs))};
    }
    return Verdict{.time_us = kLaunchUs};
  }

  std::vector<Rule> rules_;
  std::vector<protocol::Request> requests_;
  TemporaryFolder cache_;

 public:
  /// Last, since its workers use the rest.
  WorkerPool pool{{.cache = cache_ / "cache",
                   .spawn = [this](const WorkerSetup&,
                                   const std::string&) { return std::make_unique<Link>(*this); },
                   .clock = clock}};
};

inline WorkerAct crashing() { return {.dies = WorkerExit{"Segmentation fault"}}; }
inline WorkerAct killed_from_outside() { return {.dies = WorkerExit{"Killed", true}}; }
inline WorkerAct hanging() { return {.takes = ScriptedWorkers::kForever}; }

}  // namespace ndtune::testing
