#include "tuner/executor/build_farm.h"

#include "tuner/model/settings.h"

namespace ndtune {
namespace {

/// Drivers create contexts one at a time, so builders that start together are all late.
constexpr std::size_t kMostStartingBuilders = 3;
/// With fewer builders than this ready, the measuring worker builds too, and does not wait idle.
constexpr std::size_t kEnoughBuilders = 2;

}  // namespace

BuildFarm::BuildFarm(const Assignment& assignment, Size size, const Config& reference,
                     std::size_t builders)
    : assignment_(assignment), size_(std::move(size)), capacity_(builders) {
  builds_[key(reference)] = Trial{reference, Outcome::ok};
}

std::string BuildFarm::key(const Config& config) const {
  return build_options(config, assignment_.package.kernel.manifest, size_);
}

bool BuildFarm::has_room() const {
  const std::scoped_lock lock(mutex_);
  // Proposals are better the later they are made, so only one waits for a builder.
  return pending_ <= capacity_;
}

bool BuildFarm::is_pending(const Config& config) const {
  const std::scoped_lock lock(mutex_);
  const auto found = builds_.find(key(config));
  return found != builds_.end() && !found->second;
}

std::optional<Trial> BuildFarm::failure(const Config& config) const {
  const std::scoped_lock lock(mutex_);
  const auto found = builds_.find(key(config));
  if (found == builds_.end()) return std::nullopt;
  const std::optional<Trial>& built = found->second;
  return built && !built->ok() ? built : std::nullopt;
}

/// Starts builders while programs are waiting for one. The caller holds the mutex.
void BuildFarm::start_builders() {
  while (!closing_ && starting_ < kMostStartingBuilders && builders_.size() < capacity_ &&
         queue_.size() > starting_ && pending_ > builders_.size()) {
    builders_.emplace_back([this](const std::stop_token& stop) { work(stop); });
    ++starting_;
  }
}

BuildFarm::~BuildFarm() {
  const std::scoped_lock lock(mutex_);
  closing_ = true;
  for (std::jthread& builder : builders_) builder.request_stop();
}

void BuildFarm::submit(const Config& config) {
  const std::scoped_lock lock(mutex_);
  if (!builds_.try_emplace(key(config)).second) return;
  queue_.push_back(config);
  ++pending_;
  start_builders();
  changed_.notify_all();
}

void BuildFarm::build_next(WorkerSession& session, std::unique_lock<std::mutex>& lock) {
  const Config config = std::move(queue_.front());
  queue_.pop_front();
  lock.unlock();
  std::optional<Trial> built;
  std::exception_ptr error;
  try {
    built = session.build(config);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  changed_.notify_all();
  if (error) {
    queue_.push_front(config);
    std::rethrow_exception(error);
  }
  builds_[key(config)] = std::move(built);
  --pending_;
  build_finished_ = true;
}

void BuildFarm::work(const std::stop_token& stop) {
  WorkerSession session(assignment_, stop);
  session.aim(size_, {});
  std::unique_lock lock(mutex_, std::defer_lock);
  bool counted = false;
  try {
    session.open();
    lock.lock();
    ++ready_builders_;
    counted = true;
    --starting_;
    start_builders();
    while (changed_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
      build_next(session, lock);
    }
  } catch (const std::exception&) {
    // A builder that cannot run, for want of device memory say, leaves its work to the others.
  }
  if (counted) --ready_builders_;
}

void BuildFarm::await(WorkerSession& helper, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto unattended = [&] { return !queue_.empty() && ready_builders_ < kEnoughBuilders; };
  if (!changed_.wait(lock, stop, [&] { return build_finished_ || pending_ == 0 || unattended(); }))
    throw Stopped();
  if (!build_finished_ && unattended()) build_next(helper, lock);
  build_finished_ = false;
}

}  // namespace ndtune
