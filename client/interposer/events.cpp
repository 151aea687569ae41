#include "client/interposer/events.h"

#include <atomic>

namespace ndtune::interposer {
namespace {

std::atomic<std::int64_t> incomplete_user_events{0};

}  // namespace

void count_user_events(int change) { incomplete_user_events += change; }

bool may_be_held_back() { return incomplete_user_events > 0; }

void stand_in(cl_event& launched, Held<cl_event> later) noexcept {
  stand_ins().add(later.get(), std::make_shared<Held<cl_event>>(launched));
  launched = later.release();
}

// Never destroyed, since the app may call while it exits.
Registry<Held<cl_event>>& stand_ins() {
  static auto& registry = *new Registry<Held<cl_event>>;
  return registry;
}

cl_event meant_by(cl_event event) {
  const auto launched = stand_ins().find(event);
  return launched ? launched->get() : event;
}

}  // namespace ndtune::interposer
