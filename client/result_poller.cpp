#include "client/result_poller.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <set>

#include "tuner/base/bytes.h"
#include "tuner/lookup/export.h"
#include "tuner/model/device_model.h"

namespace ndtune::client {
namespace {

constexpr Seconds kPatience{2};
constexpr Seconds kRegistrationPatience{10};
constexpr std::size_t kLargestReply = std::size_t{32} << 20;
constexpr std::size_t kMostWanted = 16;
constexpr std::size_t kLongestWanted = 1000;

std::shared_ptr<const ResultTable> read_table(const std::string& text, const KernelKey& key) {
  return read_export(Field(parse_json(text, "the results"), "the results"), key.name, key.device);
}

template <typename TimePoint>
TimePoint after(TimePoint start, Seconds span) {
  return start + std::chrono::duration_cast<typename TimePoint::duration>(span);
}

/// A thread started meanwhile inherits the mask, so none of the app's signals is delivered to it.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

ResultPoller::ResultPoller(PollerOptions options, Hooks hooks)
    : options_(std::move(options)), hooks_(std::move(hooks)) {
  const SignalsBlocked blocked;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

ResultPoller::~ResultPoller() {
  thread_.request_stop();
  std::unique_lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
  // An interruption that comes before the socket is open is lost, so it is repeated.
  while (!changed_.wait_for(lock, std::chrono::milliseconds(1), [&] { return ended_; })) {
    if (connection_) connection_->interrupt();
  }
}

DaemonAddress ResultPoller::address() const {
  const auto local = options_.state.empty() ? std::nullopt : find_daemon(options_.state);
  DaemonAddress address{options_.url.empty() ? kDefaultListen : options_.url, ""};
  if (local && (options_.url.empty() || options_.url == local->url)) address = *local;
  if (!options_.token.empty()) address.token = options_.token;
  return address;
}

std::filesystem::path ResultPoller::cache_file(const KernelKey& key,
                                               const std::string& device) const {
  const std::string daemon = options_.url.empty() ? options_.state.string() : options_.url;
  return options_.cache /
         (sha256(fmt::format("{}\n{}\n{}", daemon, device, key.name)).substr(0, 32) + ".json");
}

void ResultPoller::read_cache(const KernelKey& key, Knowledge& knowledge) const {
  try {
    if (options_.cache.empty()) return;
    std::filesystem::path file = cache_file(key, key.device.id);
    if (!std::filesystem::exists(file)) file = cache_file(key, legacy_id(key.device));
    knowledge.table = read_table(read_file(file, kLargestReply), key);
    knowledge.origin = NDTUNE_FROM_CACHE;
  } catch (const std::exception&) {
    // It is only a cache.
  }
}

void ResultPoller::write_cache(const KernelKey& key, const std::string& body) const {
  if (options_.cache.empty()) return;
  try {
    std::filesystem::create_directories(options_.cache);
    replace_file(cache_file(key, key.device.id), body);
  } catch (const std::exception&) {
    // It is only a cache.
  }
}

Knowledge ResultPoller::know(const KernelKey& key, std::span<const std::int64_t> size) {
  std::unique_lock lock(mutex_);
  const auto [entry, first] = states_.try_emplace(&key);
  State& state = entry->second;
  if (first) {
    // The rest of the deadline is for waking up and reading the cache.
    state.deadline = after(Clock::now(), 0.8 * options_.deadline);
    state.knowledge.trouble = "the daemon did not answer in time";
    state.first_size.assign(size.begin(), size.end());
    changed_.notify_all();
  }
  changed_.wait_until(lock, state.deadline, [&] { return state.tried; });
  if (!std::exchange(state.cache_read, true) && !state.knowledge.table)
    read_cache(key, state.knowledge);
  return state.knowledge;
}

std::shared_ptr<Interest> ResultPoller::declare_interest(const KernelKey& key, const Size& size) {
  const std::scoped_lock lock(mutex_);
  auto& interests = states_.at(&key).interests;
  if (interests.size() == interests.capacity()) {
    std::erase_if(interests, [](const auto& interest) { return interest.expired(); });
    interests.reserve(2 * interests.size());
  }
  auto interest = std::make_shared<Interest>(size);
  interests.push_back(interest);
  return interest;
}

Response ResultPoller::send(const Request& request) {
  const auto connection = std::make_shared<Connection>(address(), kPatience, kLargestReply);
  {
    const std::scoped_lock lock(mutex_);
    if (closing_) throw Unreachable("the client is closing");
    connection_ = connection;
  }
  return connection->send(request);
}

Response ResultPoller::send_now(const Request& request) {
  Response response = Connection(address(), kRegistrationPatience, kLargestReply).send(request);
  const std::scoped_lock lock(mutex_);
  for (auto& [key, state] : states_) state.due = {};
  changed_.notify_all();
  return response;
}

void ResultPoller::fetch(const KernelKey& key, State& state, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const ResultTable> previous = state.knowledge.table;
  const std::string wanted = take_wanted_sizes(state);
  lock.unlock();

  Knowledge next;
  Response response;
  try {
    const auto ask = [&](const std::string& device) {
      return send({.method = "GET",
                   .path = "/results",
                   .query = {{"kernel", key.name}, {"device", device}, {"wanted", wanted}},
                   .if_none_match = state.etag});
    };
    response = ask(key.device.id);
    // An older daemon knows no other id, and neither does one with only an older one's results.
    if (const std::string older = legacy_id(key.device);
        response.status == 404 && older != key.device.id)
      response = ask(older);
    if (response.status == 200) next.table = read_table(response.body, key);
    if (next.table) hooks_.preparing(key, previous.get(), *next.table, stop);
    next.trouble = response.status == 404 ? "the daemon does not know this kernel or device"
                                          : "the daemon's reply makes no sense";
  } catch (const Unreachable&) {
    next.trouble = "the daemon cannot be reached";
  } catch (const std::exception&) {
    next = {.trouble = "the daemon's reply makes no sense"};
  }

  lock.lock();
  const bool news = next.table || !state.tried;
  if (next.table) {
    state.knowledge = {next.table};
    state.etag = response.etag;
  } else if (!state.tried) {
    state.knowledge.trouble = next.trouble;
  }
  state.tried = true;
  lock.unlock();
  if (news) hooks_.changed();
  changed_.notify_all();

  if (next.table) write_cache(key, response.body);
}

/// The daemon tunes what is looked up again and again, and lookups here never reach it. So each
/// fetch names the sizes that have been in use for longest.
std::string ResultPoller::take_wanted_sizes(State& state) {
  std::multimap<int, Size, std::greater<>> by_age;
  if (!state.first_size.empty()) by_age.emplace(INT32_MAX, std::exchange(state.first_size, {}));
  for (const auto& weak : state.interests) {
    const auto interest = weak.lock();
    if (interest && interest->used.exchange(false))
      by_age.emplace(++interest->rounds, interest->size);
  }
  std::set<Size> told;
  std::string wanted;
  for (const auto& [rounds, size] : by_age) {
    if (told.size() == kMostWanted || wanted.size() > kLongestWanted) break;
    if (told.insert(size).second)
      wanted += fmt::format("{}{}", wanted.empty() ? "" : "_", fmt::join(size, "x"));
  }
  return wanted;
}

void ResultPoller::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!closing_) {
    const auto next =
        std::ranges::min_element(states_, {}, [](const auto& entry) { return entry.second.due; });
    if (next == states_.end() || next->second.due > Clock::now()) {
      changed_.wait_until(
          lock, next == states_.end() ? Clock::now() + std::chrono::hours(1) : next->second.due);
      continue;
    }
    next->second.due = after(Clock::now(), options_.refresh);
    lock.unlock();
    try {
      fetch(*next->first, next->second, stop);
    } catch (const std::exception&) {
      // The next round tries again.
    }
    lock.lock();
    connection_.reset();
  }
  ended_ = true;
  changed_.notify_all();
}

}  // namespace ndtune::client
