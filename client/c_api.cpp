// The C functions: the fast paths, and the one place where exceptions become statuses.

#include <ndtune.h>

#include "client/launch_cache.h"
#include "tuner/base/error.h"

namespace client = ndtune::client;

struct ndtune_client {
  explicit ndtune_client(const ndtune_options& options) : resolver(options, programs) {}

  client::Programs programs;
  client::Resolver resolver;
  client::LaunchCaches memories;
};

namespace {

using client::CachedLaunch;
using client::LaunchCache;
using client::Trust;

thread_local std::array<char, 2048> last_error;

ndtune_status failed(ndtune_status status, std::string_view message) noexcept {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return status;
}

template <typename Work>
ndtune_status guarded(Work work) noexcept {
  try {
    work();
    return NDTUNE_OK;
  } catch (const ndtune::InputError& error) {
    return failed(NDTUNE_INVALID, error.what());
  } catch (const client::Unavailable& error) {
    return failed(NDTUNE_UNAVAILABLE, error.what());
  } catch (const ndtune::Unreachable& error) {
    return failed(NDTUNE_UNAVAILABLE, error.what());
  } catch (const client::DriverError& error) {
    return failed(NDTUNE_OPENCL, error.what());
  } catch (const std::exception& error) {
    return failed(NDTUNE_FAILED, error.what());
  } catch (...) {
    return failed(NDTUNE_FAILED, "the driver threw an exception");
  }
}

template <typename Work>
void with_memory(ndtune_client& self, Work work) {
  LaunchCache* memory = self.memories.mine();
  const auto passing = memory == nullptr ? std::make_unique<LaunchCache>() : nullptr;
  work(memory != nullptr ? *memory : *passing);
}

/// With a queue, the cached is made ready to enqueue on it.
CachedLaunch& memorise(ndtune_client& self, LaunchCache& memory, cl_command_queue queue,
                       const ndtune_query& query, Trust trust) {
  auto cached = std::make_unique<CachedLaunch>();
  cached->target = queue != nullptr ? static_cast<const void*>(queue) : query.device;
  cached->query = query;
  cached->kernel = query.kernel;
  cached->entry = query.entry != nullptr ? query.entry : "";
  cached->generation = self.resolver.generation();
  cached->trust = trust;
  cached->resolution =
      self.resolver.resolve(queue != nullptr ? client::Launcher::device_of(queue) : query.device,
                            query, trust, queue != nullptr);
  if (queue != nullptr) cached->launcher.emplace(queue, cached->resolution, query, self.programs);
  return memory.keep(std::move(cached));
}

CachedLaunch* recall(const ndtune_client& self, LaunchCache& memory, const void* target,
                     const ndtune_query& query) {
  CachedLaunch* cached = memory.find(target, query);
  if (cached == nullptr || cached->generation != self.resolver.generation()) return nullptr;
  // Reading first keeps threads from fighting over the cache line.
  if (client::Interest* interest = cached->resolution.interest.get();
      interest != nullptr && !interest->used.load(std::memory_order_relaxed)) {
    interest->used.store(true, std::memory_order_relaxed);
  }
  return cached;
}

/// Copies only the parts in use.
void copy_launch(const ndtune_launch& from, ndtune_launch& to) {
  std::memcpy(&to, &from, offsetof(ndtune_launch, stages) + sizeof(ndtune_stage));
  for (std::uint32_t i = 1; i < from.stage_count; ++i) to.stages[i] = from.stages[i];
  for (std::uint32_t i = 0; i < from.amount_count; ++i) to.amounts[i] = from.amounts[i];
}

/// Tries the served launch, then that of the own source, then the manifest's default, then
/// the query's own.
const CachedLaunch& enqueue(ndtune_client& self, LaunchCache& memory, cl_command_queue queue,
                            const ndtune_query& query, std::span<const ndtune_arg> args,
                            const client::Events& events) {
  CachedLaunch* cached = recall(self, memory, queue, query);
  for (Trust trust = cached != nullptr ? cached->trust : Trust::tuned;; cached = nullptr) {
    try {
      if (cached == nullptr) cached = &memorise(self, memory, queue, query, trust);
      if (cached->launcher)
        cached->launcher->enqueue(cached->resolution.launch, args, events, memory.scratch);
      return *cached;
    } catch (const client::Refused&) {
      const bool has_own = query.source != nullptr && query.global[0] != 0;
      if (trust == (has_own ? Trust::own : Trust::defaults)) throw;
      trust = static_cast<Trust>(static_cast<int>(trust) + 1);
    }
  }
}

}  // namespace

extern "C" {

ndtune_client* ndtune_open(const ndtune_options* options) {
  ndtune_client* opened = nullptr;
  guarded([&] { opened = new ndtune_client(options != nullptr ? *options : ndtune_options{}); });
  return opened;
}

void ndtune_close(ndtune_client* client) { delete client; }

const ndtune_source* ndtune_own_source(ndtune_client* client, const char* text,
                                       const char* options) {
  static const ndtune_source nothing;
  const ndtune_source* source = &nothing;
  guarded([&] {
    if (client != nullptr) source = client->resolver.own_source(text, options);
  });
  return source;
}

ndtune_status ndtune_lookup(ndtune_client* client, const ndtune_query* query,
                            ndtune_launch* launch) {
  if (query == nullptr || query->kernel == nullptr || query->device == nullptr ||
      launch == nullptr) {
    return failed(NDTUNE_INVALID,
                  "the query, its kernel and device, and the launch must not be null");
  }
  if (client == nullptr) return failed(NDTUNE_INVALID, "the client is null");
  return guarded([&] {
    with_memory(*client, [&](LaunchCache& memory) {
      const CachedLaunch* cached = recall(*client, memory, query->device, *query);
      if (cached == nullptr) cached = &memorise(*client, memory, nullptr, *query, Trust::tuned);
      copy_launch(cached->resolution.launch, *launch);
    });
  });
}

ndtune_launch ndtune_lookup_once(const ndtune_query* query, const char* source,
                                 const char* options) {
  ndtune_launch launch{.origin = NDTUNE_FROM_FALLBACK,
                       .reason = "there is no launch; see ndtune_last_error",
                       .options = ""};
  guarded([&] {
    if (query == nullptr || query->kernel == nullptr)
      ndtune::fail("the query and its kernel must not be null");
    const ndtune_source own(source, options);
    ndtune_query asked = *query;
    asked.source = &own;
    const std::unique_ptr<ndtune_client> opened(ndtune_open(nullptr));
    if (ndtune_lookup(opened.get(), &asked, &launch) == NDTUNE_OK || query->global[0] == 0) return;
    client::describe_own_launch(asked, "the lookup failed; see ndtune_last_error", launch);
  });
  return launch;
}

ndtune_status ndtune_enqueue(ndtune_client* client, cl_command_queue queue,
                             const ndtune_query* query, const ndtune_arg* args, size_t arg_count,
                             cl_uint wait_count, const cl_event* wait_list, cl_event* event,
                             ndtune_launch* launch) {
  if (client == nullptr || queue == nullptr || query == nullptr || query->kernel == nullptr ||
      args == nullptr) {
    return failed(
        NDTUNE_INVALID,
        "the client, the queue, the query, its kernel and the arguments must not be null");
  }
  return guarded([&] {
    with_memory(*client, [&](LaunchCache& memory) {
      const CachedLaunch& cached = enqueue(*client, memory, queue, *query, {args, arg_count},
                                           {wait_count, wait_list, event});
      if (launch != nullptr) copy_launch(cached.resolution.launch, *launch);
    });
  });
}

ndtune_status ndtune_register(ndtune_client* client, const char* manifest, const char* folder) {
  if (client == nullptr || manifest == nullptr)
    return failed(NDTUNE_INVALID, "the client and the manifest must not be null");
  return guarded([&] { client->resolver.register_kernel(manifest, folder); });
}

const char* ndtune_last_error(void) { return last_error.data(); }

int64_t ndtune_amount_of(const ndtune_launch* launch, const char* name) {
  for (std::uint32_t i = 0; launch != nullptr && name != nullptr && i < launch->amount_count; ++i) {
    if (std::strcmp(launch->amounts[i].name, name) == 0) return launch->amounts[i].value;
  }
  return -1;
}

}  // extern "C"
