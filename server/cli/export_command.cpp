#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "server/cli/session.h"
#include "server/http/documents.h"
#include "server/store/kernel_rows.h"
#include "tuner/exchange/reports.h"
#include "tuner/model/device_model.h"

namespace ndtune {
namespace {

struct ExportArguments {
  StateOrDaemon where;
  std::string kernel;
  std::string device;
  std::string format = "json";
  bool brief = false;
  bool json = false;  ///< accepted, but `format` decides
};

/// Prints a JSON list an element at a time, each on its own line.
class ListPrinter {
 public:
  /// Opens the empty list that is the last member of `object`.
  static ListPrinter last_of(const Json& object) {
    const std::string text = dump_json(object);
    return ListPrinter(std::string_view(text).substr(0, text.size() - 2));
  }
  /// Closes this list, and opens another member of the same object.
  void next_member(std::string_view name) {
    *this = ListPrinter(fmt::format("\n],\"{}\":[", name));
  }
  void add(const Json& element) {
    fmt::print("{}\n{}", std::exchange(separator_, ","), dump_json(element));
  }
  static void close() { fmt::print("\n]}}\n"); }

 private:
  explicit ListPrinter(std::string_view opening) { fmt::print("{}", opening); }
  const char* separator_ = "";
};

class Exporter {
 public:
  explicit Exporter(const ExportArguments& arguments)
      : arguments_(arguments), session_(arguments.where, false), device_(arguments.device) {
    for (const DeviceDocument& listed :
         session_.fetch_list({"GET", "/devices"}, read_device_document))
      devices_.push_back(listed.device);
    std::ranges::sort(devices_, {}, &Device::id);
    if (!arguments.kernel.empty()) {
      names_ = {arguments.kernel};
    } else {
      for (const KernelSummary& kernel :
           session_.fetch_list({"GET", "/kernels"}, read_kernel_summary)) {
        if (kernel.origin != Origin::captured) names_.push_back(kernel.name);
      }
    }
    if (names_.empty()) return;
    // A wrong name, device or token is found before anything is printed.
    session_.send(page_request(names_[0], false, false));
    if (arguments.device.empty()) return;
    const Json chosen =
        session_.call({"GET", "/results", {{"kernel", names_[0]}, {"device", arguments.device}}});
    const Device device = read_device(Field(chosen.at("devices").at(0), "the reply"));
    const Device* listed = find_model(devices_, device);
    devices_ = {listed != nullptr ? *listed : device};
    device_ = devices_.front().id;
  }

  void print_json() {
    ListPrinter list = ListPrinter::last_of(empty_archive(devices_));
    for (const std::string& name : names_) list.add(whole_kernel(name));
    if (!arguments_.brief) {
      list.next_member("priors");
      print_priors(list);
      list.next_member("schedules");
      print_schedules(list);
    }
    ListPrinter::close();
  }

  void print_t4() {
    ListPrinter list = ListPrinter::last_of(empty_t4());
    for_each_archive(!arguments_.brief, [&](const KernelArchive& archive) {
      for (const Json& result : t4_results(archive)) list.add(result);
    });
    ListPrinter::close();
  }

  void print_csv() {
    fmt::print("{}", csv_heading());
    for_each_archive(false,
                     [](const KernelArchive& archive) { fmt::print("{}", csv_lines(archive)); });
  }

 private:
  [[nodiscard]] Request page_request(const std::string& name, bool is_json, bool trials) const {
    const auto flag = [](bool value) { return value ? "1" : "0"; };
    return {"GET",
            "/results/export",
            {{"kernel", name},
             {"device", device_},
             {"source", flag(is_json)},
             {"data", flag(!arguments_.brief)},
             {"history", flag(is_json && !arguments_.brief)},
             {"trials", flag(trials)}}};
  }

  void for_each_page(Request request, const std::function<void(Json&)>& visit) {
    do {
      Json page = session_.call(request);
      request.query["after"] = page.value("next", "");
      for (const Json& note : page.value("left_out", Json::array()))
        spdlog::warn("left out: {}", printable(note));
      visit(page);
    } while (!request.query["after"].empty());
  }

  void for_each_archive(bool trials, const std::function<void(const KernelArchive&)>& visit) {
    for (const std::string& name : names_) {
      for_each_page(page_request(name, false, trials), [&](const Json& json) {
        const Field page(json, "the reply");
        visit(read_archive(page["kernels"].items(1, 1)[0], page));
      });
    }
  }

  /// Released client libraries read only the first element that has a name.
  Json whole_kernel(const std::string& name) {
    Json kernel;
    for_each_page(page_request(name, true, !arguments_.brief), [&](Json& page) {
      Json& part = page.at("kernels").at(0);
      Json results = std::exchange(part.at("results"), Json::object());
      if (kernel.is_null()) kernel = part;
      if (kernel.at("version") != part.at("version"))
        throw std::runtime_error(name + " got a new version during the export; export again");
      if (part.contains("variants")) {
        // The first page's code is not sealed, so it is the one to keep.
        for (const auto& code : part.at("variants").items()) {
          if (!kernel["variants"].contains(code.key()))
            kernel["variants"][code.key()] = code.value();
        }
      }
      for (const auto& device : results.items()) {
        if (std::ranges::count(devices_, device.key(), &Device::id) == 0)
          continue;  // only just known
        std::ranges::move(device.value(), std::back_inserter(kernel["results"][device.key()]));
      }
    });
    return kernel;
  }

  void print_priors(ListPrinter& list) {
    Request request{"GET", "/results/priors", {{"kernel", arguments_.kernel}}};
    for (Json page = session_.call(request); !page.empty(); page = session_.call(request)) {
      for (Json& prior : page) {
        request.query["after"] = prior.at("id").dump();
        prior.erase("id");
        list.add(prior);
      }
    }
  }

  void print_schedules(ListPrinter& list) {
    for (const ScheduleDocument& schedule :
         session_.fetch_list({"GET", "/schedules"}, read_schedule_document)) {
      const bool of_kernel = schedule.kernel.empty()
                                 ? arguments_.kernel.empty()
                                 : std::ranges::count(names_, schedule.kernel) > 0;
      const bool of_device =
          schedule.device.empty() || std::ranges::count(devices_, schedule.device, &Device::id) > 0;
      if (of_kernel && of_device) list.add(write_schedule_document(schedule));
    }
  }

  const ExportArguments& arguments_;
  Session session_;
  std::string device_;
  std::vector<Device> devices_;
  std::vector<std::string> names_;
};

void export_command(const ExportArguments& arguments) {
  Exporter exporter(arguments);
  if (arguments.format == "t4") {
    exporter.print_t4();
  } else if (arguments.format == "csv") {
    exporter.print_csv();
  } else {
    exporter.print_json();
  }
}

}  // namespace

void declare_export(CommandLine& line) {
  Command command =
      line.add("export", "Write kernels and results to standard output, for shipping with an app");
  auto& arguments = command.runs(export_command);
  command.add_client_flags(arguments.where, arguments.json);
  command.add("name", arguments.kernel, "A kernel (default: all)");
  command.add_device(arguments.device, "all");
  command.add("--format", arguments.format, "The format").one_of({"json", "t4", "csv"});
  command.add_switch("--brief", arguments.brief,
                     "Leave out data files, history, trials, priors and schedules");
}

}  // namespace ndtune
