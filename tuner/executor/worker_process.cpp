#include "tuner/executor/worker_process.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <utility>

namespace ndtune {
namespace {

/// A worker that someone else stops for this long is replaced, since it may never be continued.
constexpr Seconds kLongestForeignStop{5};

}  // namespace

void WorkerProcess::set_paused(bool paused) {
  paused_ = paused;
  link_->set_paused(paused);
}

void WorkerProcess::require_room(const std::string& failure) {
  std::string trouble = link_->lack_of_build_room();
  // There may be room again by now, so the error's own words count too.
  for (const int error : {ENOSPC, EDQUOT, EFBIG}) {
    if (trouble.empty() && failure.find(strerrordesc_np(error)) != std::string::npos)
      trouble = strerrordesc_np(error);
  }
  if (trouble.empty()) return;
  kill();
  throw Accident("a worker cannot write what it builds: " + trouble);
}

void WorkerProcess::report_death() {
  const WorkerExit end = link_->await_exit();
  const std::string cause = fmt::format("the driver's process died ({}){}{}", end.how,
                                        end.last_errors.empty() ? "" : ": ", trim(end.last_errors));
  require_room(cause);
  if (end.from_outside)
    throw Accident(fmt::format("a worker was ended from outside ({})", end.how));
  throw WorkerLost(Outcome::crashed, cause);
}

void WorkerProcess::report_fault(const protocol::Fault& fault) {
  kill();
  if (fault.accident) throw Accident(fault.detail);
  require_room(fault.detail);
  throw std::runtime_error(fault.detail);
}

Json WorkerProcess::call(const Json& message, Seconds limit, const std::stop_token& stop) {
  Seconds last_look = clock_->running();
  Seconds worked{0};
  Seconds foreign_stop{0};
  const auto in_time = [&] { return worked < limit && foreign_stop < kLongestForeignStop; };
  std::optional<Json> reply = link_->exchange(message, [&] {
    const Seconds now = clock_->running();
    const Seconds step = now - std::exchange(last_look, now);
    const bool stopped = link_->is_stopped();
    const bool paused = paused_;
    if (!stopped && !paused) worked += step;
    foreign_stop = stopped && !paused ? foreign_stop + step : Seconds(0);
    return in_time() && !stop.stop_requested();
  });
  if (reply) {
    if (const auto fault = protocol::read_fault(*reply)) report_fault(*fault);
    return std::move(*reply);
  }
  if (in_time() && !stop.stop_requested()) report_death();
  kill();
  if (stop.stop_requested()) throw Stopped();
  if (foreign_stop >= kLongestForeignStop) throw Accident("a worker was stopped from outside");
  throw WorkerLost(Outcome::timeout,
                   fmt::format("it did not finish within {:.3g} s", limit.count()));
}

}  // namespace ndtune
