#pragma once

#include <atomic>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>

#include "tuner/executor/accident.h"
#include "tuner/executor/protocol/wire.h"
#include "tuner/executor/worker_link.h"

namespace ndtune {

/// Thrown out of any wait whose stop token fires.
class Stopped : public std::runtime_error {
 public:
  Stopped() : std::runtime_error("stopped") {}
};

/// The worker died of its own fault, or was killed for passing its deadline.
class WorkerLost : public std::runtime_error {
 public:
  WorkerLost(Outcome outcome, const std::string& detail)
      : std::runtime_error(detail), outcome_(outcome) {}
  [[nodiscard]] Outcome outcome() const { return outcome_; }

 private:
  Outcome outcome_;
};

/// Supervises one worker: holds its requests to their deadlines, and tells a kernel's crash from an
/// accident. The worker ends with this object. Not thread-safe.
class WorkerProcess {
 public:
  /// Starts a worker that loads that driver. Throws std::system_error.
  WorkerProcess(const WorkerSetup& setup, const std::string& driver_library)
      : clock_(setup.clock), link_(setup.spawn(setup, driver_library)) {}

  /// Sends a request, and waits for its reply. Throws WorkerLost, Accident, Stopped, or
  /// std::runtime_error if the worker reports a broken environment. After any of them the worker is
  /// dead. Time for which the worker or this process is suspended does not count towards `limit`.
  template <typename Asked>
  typename Asked::Reply ask(const Asked& request, Seconds limit, const std::stop_token& stop) {
    const protocol::Request any = request;
    return std::get<typename Asked::Reply>(
        protocol::read_reply(call(codec_.write(any), limit, stop), any));
  }
  /// What `ask` does with a request once it is encoded.
  Json call(const Json& message, Seconds limit, const std::stop_token& stop);

  /// Does not wait, so that many workers can give up their contexts at once.
  void kill() { link_->kill(); }
  /// Stops or continues the worker. Unlike the rest, this may be called from any thread.
  void set_paused(bool paused);
  [[nodiscard]] bool alive() const { return link_->alive(); }
  [[nodiscard]] Seconds cpu_time() const { return link_->cpu_time(); }
  /// Call this before blaming a kernel for the error `failure`. It kills the worker and throws
  /// Accident if the cause may be a lack of room for the files that a build writes.
  void require_room(const std::string& failure);

 private:
  [[noreturn]] void report_death();
  [[noreturn]] void report_fault(const protocol::Fault& fault);

  std::shared_ptr<const WorkerClock> clock_;
  std::unique_ptr<WorkerLink> link_;
  protocol::RequestCodec codec_;
  std::atomic<bool> paused_ = false;
};

}  // namespace ndtune
