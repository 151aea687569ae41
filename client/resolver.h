#pragma once

#include <list>
#include <map>
#include <optional>

#include "client/own_source.h"
#include "client/programs.h"
#include "client/registration.h"
#include "client/result_poller.h"

namespace ndtune::client {

/// No launch is known.
class Unavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A launch, with what it was made from.
struct Resolution {
  ndtune_launch launch{};
  std::shared_ptr<const ResultTable> table;  ///< null for the query's own launch
  Answer answer;
  std::shared_ptr<Interest> interest;
  VariantSources::Code code;  ///< what a variant is built from; null for the own source
};

/// How much of what is served the caller can still use.
enum class Trust : std::uint8_t { tuned, own_source, defaults, own };

/// Fills in the query's own launch. Throws Unavailable if it has none.
void describe_own_launch(const ndtune_query& query, const char* reason, ndtune_launch& launch);

/// Answers queries from the daemon, its cache, a shipped file and registered manifests. This is the
/// slow path: a microsecond or so, with a lock and allocations. Thread-safe.
class Resolver {
 public:
  /// Throws InputError for a bad results file.
  Resolver(const ndtune_options& options, Programs& programs);

  /// With `to_build`, only a kernel whose source is at hand will do. Throws InputError or
  /// Unavailable.
  Resolution resolve(cl_device_id device, const ndtune_query& query, Trust trust, bool to_build);
  /// Changes whenever `resolve` might answer differently.
  [[nodiscard]] std::uint64_t generation() const {
    return generation_.load(std::memory_order_acquire);
  }

  const ndtune_source* own_source(const char* text, const char* options);
  /// Throws InputError or Unavailable.
  void register_kernel(const char* manifest, const char* folder);

 private:
  struct Subscription {
    KernelKey key;
    std::shared_ptr<const ResultTable> shipped;
  };

  struct Registered {
    std::shared_ptr<const Registration> manifest;
    std::map<std::string, bool> versions =
        {};  ///< whether it describes each one that has been seen
  };

  const Subscription& subscribe(cl_device_id device, const std::string& name);
  std::vector<Knowledge> sources_for(const Subscription& subscription, const ndtune_query& query);
  /// Null if the table may be used; else why not.
  const char* objection(const Kernel& kernel, const ndtune_query& query, bool to_build);

  /// The table's answer, with its code if it is a variant. Throws InputError.
  Resolution answer_from(const std::shared_ptr<const ResultTable>& table, const ndtune_query& query,
                         Trust trust, bool to_build);
  /// Null if the code is sealed, and the app's source does not open it.
  VariantSources::Code code_of(const ResultTable& table, SourceId id, const ndtune_source* own);

  std::optional<Json> shipped_;
  std::atomic<std::uint64_t> generation_{1};
  std::mutex mutex_;
  std::map<std::pair<cl_device_id, std::string>, Subscription> subscriptions_;
  std::map<std::string, Registered> registered_;
  std::list<ndtune_source> sources_;
  std::map<std::pair<const ndtune_source*, std::string>, bool> matches_;
  /// The code that each app source has opened.
  std::map<std::pair<const ndtune_source*, SourceId>, VariantSources::Code> opened_;
  std::optional<ResultPoller> poller_;  ///< last, because its thread uses the rest
};

}  // namespace ndtune::client
