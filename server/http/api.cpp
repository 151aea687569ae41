#include "server/http/api.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "server/http/call.h"
#include "tuner/base/error.h"

namespace ndtune {
namespace {

struct Route {
  std::string_view method;
  std::string_view path;  ///< `*` stands for one segment
  Response (*handle)(const Call&);
  std::string_view parameters = {};
  bool secret = false;  ///< it needs the token although it changes nothing
};

// clang-format off
constexpr std::array kRoutes{
    Route{"GET", "/tune", routes::get_tune, "kernel device size rewrite"},
    Route{"GET", "/healthz", routes::get_health},
    Route{"GET", "/metrics", routes::get_metrics},
    Route{"GET", "/openapi.json", routes::get_openapi},
    Route{"GET", "/devices", routes::get_devices, "offset limit"},
    Route{"GET", "/kernels", routes::get_kernels, "offset limit"},
    Route{"GET", "/kernels/*", routes::get_kernel},
    Route{"PUT", "/kernels/*", routes::put_kernel, "tune ask_for_files"},
    Route{"DELETE", "/kernels/*", routes::delete_kernel},
    Route{"GET", "/jobs", routes::get_jobs, "state before limit"},
    Route{"POST", "/jobs", routes::post_job},
    Route{"GET", "/jobs/*", routes::get_job, "wait"},
    Route{"DELETE", "/jobs/*", routes::delete_job, "withdraw"},
    Route{"GET", "/jobs/*/trials", routes::get_trials, "size offset limit", true},
    Route{"GET", "/results", routes::get_results, "kernel device wanted offset limit"},
    Route{"POST", "/results", routes::post_results, "replace"},
    Route{"GET", "/results/export", routes::get_export, "kernel version device after source data history trials", true},
    Route{"GET", "/results/revisions", routes::get_revisions, "device", true},
    Route{"POST", "/results/claims", routes::post_claim},
    Route{"GET", "/results/priors", routes::get_priors, "kernel after", true},
    Route{"GET", "/results/history", routes::get_history, "kernel device size before limit"},
    Route{"GET", "/results/search", routes::get_search, "kernel device size offset limit detail"},
    Route{"PUT", "/results/pin", routes::put_pin, "kernel device size"},
    Route{"DELETE", "/results/pin", routes::delete_pin, "kernel device size"},
    Route{"POST", "/results/rollback", routes::post_rollback, "kernel device size to"},
    Route{"GET", "/captures", routes::get_captures, "", true},
    Route{"DELETE", "/captures", routes::delete_captures},
    Route{"GET", "/", routes::get_dashboard},
    Route{"GET", "/overview", routes::get_overview, "filter offset limit"},
    Route{"GET", "/overview/*", routes::get_kernel_overview, "device offset limit"},
    Route{"GET", "/schedules", routes::get_schedules, "offset limit"},
    Route{"PUT", "/schedules", routes::put_schedule},
    Route{"DELETE", "/schedules", routes::delete_schedule, "kernel device"}};
// clang-format on

/// What the `*` stands for, if the path fits.
std::optional<std::string_view> match_path(std::string_view pattern, std::string_view path) {
  const auto star = pattern.find('*');
  if (star == std::string_view::npos)
    return pattern == path ? std::optional<std::string_view>("") : std::nullopt;
  if (path.size() < pattern.size() || !path.starts_with(pattern.substr(0, star)) ||
      !path.ends_with(pattern.substr(star + 1))) {
    return std::nullopt;
  }
  const std::string_view name = path.substr(star, path.size() - pattern.size() + 1);
  return name.find('/') == std::string_view::npos ? std::optional(name) : std::nullopt;
}

const Route* route_for(const Request& request) {
  const auto* found = std::ranges::find_if(kRoutes, [&](const Route& route) {
    return route.method == request.method && match_path(route.path, request.path);
  });
  return found == kRoutes.end() ? nullptr : found;
}

Response no_route(const Request& request) {
  std::vector<std::string_view> methods;
  std::vector<std::string> paths;
  for (const Route& route : kRoutes) {
    if (match_path(route.path, request.path)) methods.push_back(route.method);
    if (paths.empty() || paths.back() != route.path) paths.emplace_back(route.path);
  }
  if (methods.empty())
    return problem(
        404, fmt::format("there is no {}; {}", quote(request.path), suggest(request.path, paths)));
  Response response =
      problem(405, fmt::format("{} takes only {}", quote(request.path), fmt::join(methods, ", ")));
  response.allow = fmt::format("{}", fmt::join(methods, ", "));
  return response;
}

int status_of(Fault fault) {
  constexpr std::array kStatuses{400, 404, 409, 413, 422, 401};
  return kStatuses[static_cast<std::size_t>(fault)];
}

}  // namespace

Response problem(int status, const std::string& detail) {
  static const std::map<int, const char*> titles{{400, "Bad Request"},
                                                 {401, "Unauthorized"},
                                                 {403, "Forbidden"},
                                                 {404, "Not Found"},
                                                 {405, "Method Not Allowed"},
                                                 {409, "Conflict"},
                                                 {413, "Content Too Large"},
                                                 {414, "URI Too Long"},
                                                 {415, "Unsupported Media Type"},
                                                 {422, "Unprocessable Content"},
                                                 {431, "Request Header Fields Too Large"},
                                                 {503, "Service Unavailable"}};
  const auto title = titles.find(status);
  Response response =
      reply({{"type", "about:blank"},
             {"title", title == titles.end() ? "Internal Server Error" : title->second},
             {"status", status},
             {"detail", detail}},
            status);
  response.content_type = "application/problem+json";
  return response;
}

std::optional<Response> refuse_early(const Request& request, bool has_token) {
  const Route* route = route_for(request);
  if (route == nullptr) return no_route(request);
  if (!has_token && (route->secret || route->method != "GET")) {
    return problem(
        401,
        "this needs the token; send \"Authorization: Bearer\" with the contents of the file "
        "\"token\" in the daemon's state folder");
  }
  // A misspelt size would otherwise get the answer for another.
  const std::vector<std::string_view> known = split(route->parameters, ' ');
  for (const auto& [key, value] : request.query) {
    if (std::ranges::find(known, key) != known.end()) continue;
    return problem(
        400, fmt::format("unknown query parameter {}; {}", quote(key),
                         route->parameters.empty() ? "there are none"
                                                   : suggest(key, {known.begin(), known.end()})));
  }
  return std::nullopt;
}

Response respond(Service& service, const Request& request, bool has_token) {
  if (auto refusal = refuse_early(request, has_token)) return std::move(*refusal);
  const Route& route = *route_for(request);
  try {
    const Call call{service, request,
                    std::string(match_path(route.path, request.path).value_or("")), has_token};
    // Loading the drivers can take a second.
    if (route.path != "/healthz" && route.path != "/captures")
      service.await_devices(call.text("device"));
    Response response = route.handle(call);
    if (route.method != "GET" && route.path != "/results/claims")
      spdlog::info("{} {}: {}", route.method, dump_json(request.path), response.status);
    return response;
  } catch (const InputError& error) {
    return problem(status_of(error.fault()), error.what());
  } catch (const Unwritable& error) {
    return problem(
        503, has_token ? error.what() : "the daemon cannot use its database; its log says why");
  } catch (const std::exception& error) {
    spdlog::error("{} {}: {}", route.method, route.path, error.what());
    return problem(500, has_token ? error.what() : "the daemon failed; its log says why");
  }
}

}  // namespace ndtune
