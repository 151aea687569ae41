// `ndtune doctor`, which looks at a state folder and a host from outside.

#include <glob.h>
#include <grp.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "client/remote/connection.h"
#include "server/cli/commands.h"
#include "server/cli/device_check.h"
#include "server/cli/display.h"
#include "server/cli/signals.h"
#include "server/http/documents.h"
#include "server/store/inspection.h"
#include "server/store/state_folder.h"
#include "tuner/base/error.h"
#include "tuner/base/network_folder.h"
#include "tuner/executor/simulator_library.h"
#include "tuner/executor/worker_pool.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

/// Opening the OpenCL loader may load every driver, and some take seconds.
constexpr Seconds kLoaderPatience{15};

struct DoctorArguments {
  std::string state;
  bool json = false;
};

/// A daemon that is well answers at once and briefly.
constexpr Seconds kHealthPatience{5};
constexpr std::size_t kLargestHealthReply = std::size_t{1} << 20;

struct Finding {
  std::string subject;
  bool ok = false;
  std::string detail;
};

class Findings {
 public:
  void add(const char* subject, bool good, const std::string& text) {
    list.push_back({subject, good, text});
  }

  /// `look` describes what is well, and throws otherwise.
  template <typename Look>
  void check(const char* subject, Look look) {
    try {
      add(subject, true, look());
    } catch (const Stopped&) {
      throw;
    } catch (const std::exception& error) {
      add(subject, false, error.what());
    }
  }

  std::vector<Finding> list;
};

void examine_devices(const std::vector<Instance>& instances, Findings& findings) {
  std::optional<DeviceCheck> check;
  std::set<std::string> models;
  for (const Instance& instance : instances) {
    const Device& device = instance.device;
    findings.add("device", true,
                 fmt::format("{}, through {}, driver {}, OpenCL {}", device.id,
                             instance.driver_library, device.driver, device.opencl));
    if (!models.insert(device.id).second) continue;
    findings.check("tuning", [&] {
      if (!check) check.emplace();
      if (const std::string problem = check->problem_with(device.id); !problem.empty())
        fail("on {} (OpenCL {}): {}", device.id, device.opencl, problem);
      return "works on " + device.id;
    });
  }
}

void examine_drivers(Findings& findings) {
  // The workers' caches must not be the state's, which may be the very thing that is wrong.
  WorkerPool pool({"/proc/self/exe", "/nonexistent"});
  findings.check("loader", [&] {
    const Json reply =
        WorkerProcess(pool.setup(), "").call({{"op", "loader"}}, kLoaderPatience, {});
    return reply.at("path").get<std::string>();
  });
  const Inventory inventory = pool.discover();
  pool.retire(Seconds(0));
  examine_devices(inventory.instances, findings);
  for (const std::string& problem : inventory.problems) findings.add("driver", false, problem);
  if (inventory.instances.empty() && inventory.problems.empty()) {
    findings.add(
        "driver", false,
        "no driver offers a device. Install your GPU's OpenCL driver, or pocl-opencl-icd for the "
        "CPU. A driver is named by an .icd file in /etc/OpenCL/vendors, or by OCL_ICD_VENDORS or "
        "OCL_ICD_FILENAMES");
  }
  const auto is_nvidia = [](const Instance& i) { return i.device.platform == "NVIDIA CUDA"; };
  if (fs::exists("/dev/nvidiactl") && std::ranges::none_of(inventory.instances, is_nvidia)) {
    findings.add(
        "driver", false,
        "there is an NVIDIA GPU, but no driver offers it; write libnvidia-opencl.so.1 into "
        "/etc/OpenCL/vendors/nvidia.icd");
  }
}

std::string examine_simulator() {
  if (const auto library = find_simulator()) return "Oclgrind, at " + library->string();
  fail(
      "Oclgrind is not installed, so kernels with fixed local arrays keep the group that they were "
      "written for, and only guard zones check memory accesses; install oclgrind");
}

void examine_device_files(Findings& findings) {
  glob_t found{};
  // NOLINTNEXTLINE(concurrency-mt-unsafe): only with GLOB_TILDE
  glob("/dev/{nvidiactl,nvidia[0-9]*,nvidia-uvm,kfd,dri/renderD*}", GLOB_BRACE, nullptr, &found);
  for (const char* file : std::span(found.gl_pathv, found.gl_pathc)) {
    struct stat status{};
    if (access(file, R_OK | W_OK) == 0 || stat(file, &status) != 0) continue;
    const group* owners =
        getgrgid(status.st_gid);  // NOLINT(concurrency-mt-unsafe): one thread asks
    findings.add(
        "permission", false,
        fmt::format("this user may not use {}; add it to the group {}, and log in again", file,
                    owners != nullptr ? owners->gr_name : std::to_string(status.st_gid)));
  }
  globfree(&found);
}

std::string examine_folder(const fs::path& state) {
  constexpr std::uintmax_t kLittle = std::uintmax_t{64} << 20;
  fs::path nearest = fs::absolute(state);
  for (std::error_code ignored; !fs::exists(nearest, ignored);) nearest = nearest.parent_path();
  if (access(nearest.c_str(), R_OK | W_OK | X_OK) != 0) {
    fail("cannot write to {}: {}; change its owner or mode, or use another --state",
         nearest.string(), std::generic_category().message(errno));
  }
  const std::uintmax_t free = fs::space(nearest).available;
  if (free < kLittle)
    fail("the disk of {} is nearly full: {} KiB are free", state.string(), free >> 10);
  return fmt::format("{}, with {} MiB free{}", state.string(), free >> 20,
                     is_on_network(state) ? ", on a network file system" : "");
}

void examine_state(const fs::path& state, Findings& findings) {
  findings.check("state", [&] { return examine_folder(state); });
  std::error_code ignored;
  if (fs::exists(database_file(state), ignored))
    findings.check("database", [&] { return examine(database_file(state)); });
  const fs::file_status token = fs::status(token_file(state), ignored);
  if (fs::exists(token) && (token.permissions() & fs::perms::others_all) != fs::perms::none)
    findings.add("permission", false,
                 fmt::format("anyone can read {}; chmod 600 it", token_file(state).string()));
  findings.check("daemon", [&]() -> std::string {
    const auto address = find_daemon(state);
    if (!address) return "none is running on this state";
    const Json reply = Json::parse(
        Connection(*address, kHealthPatience, kLargestHealthReply).send({"GET", "/healthz"}).body);
    const HealthDocument health = read_health_document(reply_field(reply));
    if (!health.trouble.empty()) fail("{}: {}", address->url, health.trouble);
    return fmt::format("version {} at {}", health.version, address->url);
  });
}

void doctor_command(const DoctorArguments& arguments) {
  hold_stop_signals();
  spdlog::set_level(spdlog::level::off);  // the findings say it all
  Findings findings;
  examine_drivers(findings);
  findings.check("simulator", examine_simulator);
  examine_device_files(findings);
  examine_state(arguments.state, findings);

  std::vector<Row> rows;
  Json list = Json::array();
  for (const Finding& finding : findings.list) {
    rows.push_back({finding.ok ? "ok" : "PROBLEM", finding.subject, finding.detail});
    list.push_back({{"subject", finding.subject}, {"ok", finding.ok}, {"detail", finding.detail}});
  }
  arguments.json ? print_json(list) : print_table(rows);
  if (const auto problems = std::ranges::count(findings.list, false, &Finding::ok); problems > 0)
    fail(Fault::unusable, "{} found",
         problems == 1 ? "1 problem was" : fmt::format("{} problems were", problems));
}

}  // namespace

void declare_doctor(CommandLine& line) {
  Command command =
      line.add("doctor", "Look for what keeps ndtune from tuning or serving on this host");
  auto& arguments = command.runs(doctor_command);
  command.add_state(arguments.state);
  command.add_json(arguments.json);
}

}  // namespace ndtune
