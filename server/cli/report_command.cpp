// `ndtune report`: the dashboard with its data inside. People pass the file on, so it gets no
// source, no trial's detail, which quotes source and data, and a captured kernel only by name.

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "server/cli/commands.h"
#include "server/cli/session.h"
#include "server/http/documents.h"
#include "server/http/web_page.h"
#include "tuner/base/error.h"

namespace ndtune {
namespace {

struct ReportArguments {
  std::string state;
  std::string kernel;
  std::string device;
  std::string output;
};

constexpr std::size_t kPage = kLargestPage;
/// Each comes with all its trials, and a browser must be able to open the file.
constexpr std::size_t kMostResults = 1000;

/// The first page's body, with the `list` of all pages.
Json all_pages(Session& session, Request request, const char* list) {
  request.query["limit"] = std::to_string(kPage);
  Json whole = session.call(request);
  Json& items = whole.at(list);
  for (std::size_t offset = kPage; items.size() == offset; offset += kPage) {
    request.query["offset"] = std::to_string(offset);
    Json page = session.call(request);
    std::ranges::move(page.at(list), std::back_inserter(items));
  }
  return whole;
}

/// Each as `GET /overview/NAME` gives it.
Json chosen_kernels(Session& session, const ReportArguments& arguments) {
  std::vector<std::string> names{arguments.kernel};
  if (arguments.kernel.empty()) {
    names.clear();
    const Json overview = session.call({"GET", "/overview", {{"limit", std::to_string(kPage)}}});
    if (overview.at("total") > kPage)
      fail(Fault::too_large, "a report holds at most {} kernels; name one", kPage);
    for (const Json& kernel : overview.at("kernels")) {
      if (kernel.at("origin") != origin_name(Origin::captured)) names.push_back(kernel.at("name"));
    }
  }
  Json kernels = Json::array();
  std::size_t results = 0;
  for (const std::string& name : names) {
    kernels.push_back(
        session.call({"GET",
                      "/overview/" + name,
                      {{"device", arguments.device}, {"limit", std::to_string(kMostResults)}}}));
    results += kernels.back().at("total").get<std::size_t>();
    if (results > kMostResults) {
      fail(Fault::too_large,
           "a report holds at most {} results; name a kernel, or a device with --device",
           kMostResults);
    }
  }
  return kernels;
}

/// Replaces each listed result with its search and its history.
void add_searches(Session& session, Json& kernel) {
  for (Json& entry : kernel.at("results")) {
    Request request{"GET",
                    "/results/history",
                    {{"kernel", kernel.at("name")},
                     {"device", entry.at("device")},
                     {"size", entry.at("size")}}};
    Json history = session.call(request);
    request.path = "/results/search";
    request.query["detail"] = "0";
    entry = all_pages(session, request, "trials");
    entry["history"] = std::move(history);
  }
}

/// Drops the summaries of devices that were not asked for. Returns the devices that remain,
/// without the serial numbers of their cards.
Json keep_shown_devices(Session& session, Json& kernels) {
  std::set<std::string> shown;
  for (const Json& kernel : kernels) {
    for (const Json& entry : kernel.at("results")) shown.insert(entry.at("device"));
  }
  const auto keep_shown = [&](Json& list, const char* key) {
    std::erase_if(list.get_ref<Json::array_t&>(),
                  [&](const Json& item) { return !shown.contains(item.at(key)); });
  };
  for (Json& kernel : kernels) keep_shown(kernel.at("devices"), "device");
  Json devices = session.call({"GET", "/devices"});
  keep_shown(devices, "id");
  for (Json& device : devices) device.erase("instances");
  return devices;
}

void report_command(const ReportArguments& arguments) {
  Session session({arguments.state}, false);
  Json kernels = chosen_kernels(session, arguments);
  for (Json& kernel : kernels) add_searches(session, kernel);
  Json devices = keep_shown_devices(session, kernels);
  const std::string page = report_page({{"at", format_timestamp(now())},
                                        {"devices", std::move(devices)},
                                        {"kernels", std::move(kernels)}});
  if (arguments.output.empty()) {
    fmt::print("{}", page);
    return;
  }
  std::ofstream file(arguments.output, std::ios::binary);
  file << page;
  file.close();
  if (!file)
    throw std::system_error(errno, std::generic_category(), "cannot write " + arguments.output);
}

}  // namespace

void declare_report(CommandLine& line) {
  Command command = line.add("report", "Write the dashboard's pictures as one HTML file");
  auto& arguments = command.runs(report_command);
  command.add_state(arguments.state);
  command.add("name", arguments.kernel, "A kernel (default: all)");
  command.add_device(arguments.device, "all");
  command.add("--output", arguments.output, "Where to write (default: standard output)")
      .value_name("FILE");
}

}  // namespace ndtune
