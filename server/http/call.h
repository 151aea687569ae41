#pragma once

#include "client/remote/exchange.h"
#include "server/http/documents.h"
#include "server/jobs/service.h"

namespace ndtune {

/// One request, as a route sees it. Accessors throw InputError.
struct Call {
  /// Keeps a long body from taking many times its length in memory once it is parsed.
  static constexpr std::size_t kMostBodyValues = 500'000;

  Service& service;
  const Request& request;
  std::string name;  ///< what the `*` in the route's path stood for
  bool has_token = false;

  /// A query parameter, or empty.
  [[nodiscard]] std::string text(const std::string& key) const;
  [[nodiscard]] std::string required(const std::string& key) const;
  [[nodiscard]] std::int64_t integer(const std::string& key, std::int64_t fallback,
                                     std::int64_t most = INT64_MAX) const;
  [[nodiscard]] bool flag(const std::string& key, bool fallback) const;
  [[nodiscard]] std::int64_t page_size() const {
    return integer("limit", kUsualPage, kLargestPage);
  }
  /// Keeps the part of a list that `offset` and `limit` ask for, which by default is all of it.
  template <typename List>
  [[nodiscard]] List page_of(List all) const {
    const auto count = static_cast<std::int64_t>(all.size());
    const std::int64_t first = std::min(integer("offset", 0), count);
    all.erase(all.begin() + first + std::min(integer("limit", count), count - first), all.end());
    all.erase(all.begin(), all.begin() + first);
    return all;
  }
  /// The results that `kernel` and `device` name.
  [[nodiscard]] std::shared_ptr<const ResultTable> table() const;
  /// Lists an export of one device under the id that `device` gave, where the caller looks for it.
  void use_callers_id(Json& document) const;
  /// All but the name and speed-up of a captured kernel tells of the app, and needs the token.
  [[nodiscard]] bool may_see(const Kernel& kernel) const {
    return has_token || !kernel.manifest.captured;
  }
  void require_right_to(const Kernel& kernel) const;
  [[nodiscard]] Json body() const {
    return parse_json(request.body, "the request", kMostBodyValues);
  }

  /// With an ETag, and so 304 if the caller has this body already.
  [[nodiscard]] Response cacheable(const Json& json) const;
};

inline Response reply(const Json& json, int status = 200) {
  return {status, dump_json(json) + "\n"};
}

namespace routes {

Response get_tune(const Call& call);
Response get_health(const Call& call);
Response get_metrics(const Call& call);
Response get_openapi(const Call& call);
Response get_devices(const Call& call);

Response get_kernels(const Call& call);
Response get_kernel(const Call& call);
Response put_kernel(const Call& call);
Response delete_kernel(const Call& call);

Response get_jobs(const Call& call);
Response get_job(const Call& call);
Response get_trials(const Call& call);
Response post_job(const Call& call);
Response delete_job(const Call& call);

Response get_results(const Call& call);
Response get_history(const Call& call);
Response put_pin(const Call& call);
Response delete_pin(const Call& call);
Response post_rollback(const Call& call);

Response get_captures(const Call& call);
Response delete_captures(const Call& call);
Response get_dashboard(const Call& call);
Response get_overview(const Call& call);
Response get_kernel_overview(const Call& call);
Response get_search(const Call& call);
Response post_results(const Call& call);
Response get_export(const Call& call);
Response get_revisions(const Call& call);
Response post_claim(const Call& call);
Response get_priors(const Call& call);

Response get_schedules(const Call& call);
Response put_schedule(const Call& call);
Response delete_schedule(const Call& call);

}  // namespace routes
}  // namespace ndtune
