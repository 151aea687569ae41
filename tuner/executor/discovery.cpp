// How the pool finds drivers and their devices.

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <future>
#include <set>

#include "tuner/executor/worker_pool.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

/// A driver that takes longer than this to load and list its devices is taken to hang.
constexpr Seconds kProbeLimit{15};

std::string variable(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets variables
  return value != nullptr && *value != '\0' ? value : fallback;
}

/// The drivers that an ICD loader would load, by the variables and files that loaders read.
std::set<std::string> driver_libraries() {
  std::set<std::string> libraries;
  const auto add_named_in = [&](const fs::path& icd) {
    std::string line;
    std::getline(std::ifstream(icd), line);
    libraries.emplace(trim(line));
  };
  const fs::path system = variable("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors");
  const fs::path vendors = variable("OCL_ICD_VENDORS", system);
  std::error_code ignored;
  if (vendors == system || fs::is_directory(vendors, ignored)) {
    for (const auto& entry : fs::directory_iterator(vendors, ignored)) {
      if (entry.path().extension() == ".icd") add_named_in(entry.path());
    }
  } else if (vendors.extension() == ".icd") {
    add_named_in(fs::exists(system / vendors, ignored) ? system / vendors : vendors);
  } else {
    libraries.insert(vendors);
  }
  const std::string listed = variable("OCL_ICD_FILENAMES", "");
  for (const std::string_view library : split(listed, ':')) libraries.emplace(library);
  libraries.erase("");
  return libraries;
}

}  // namespace

std::string WorkerPool::find_loader() const {
  return WorkerProcess(setup_, "").ask(protocol::FindLoader{}, kProbeLimit, {}).path;
}

Inventory WorkerPool::probe(const std::string& library, const std::stop_token& stop) {
  Inventory found;
  try {
    auto worker = std::make_unique<WorkerProcess>(setup_, library);
    protocol::DeviceList list = worker->ask(protocol::Enumerate{}, kProbeLimit, stop);
    for (const protocol::ListedDevice& listed : list.devices)
      found.instances.push_back({listed.device, library, listed.index, listed.physical});
    found.problems = std::move(list.problems);
    // Loading a driver is a good part of a short job, so the first job takes this worker over.
    if (!found.instances.empty()) put_back(found.instances.front(), std::move(worker));
  } catch (const Stopped&) {
    throw;
  } catch (const std::runtime_error& error) {
    found.problems.emplace_back(error.what());
  }
  for (std::string& problem : found.problems)
    problem = fmt::format("the driver {} is left out: {}", library, problem);
  return found;
}

Inventory WorkerPool::discover(const std::stop_token& stop) {
  std::vector<std::future<Inventory>> probes;
  for (const std::string& library : driver_libraries()) {
    probes.push_back(std::async(std::launch::async, &WorkerPool::probe, this, library, stop));
  }
  Inventory all;
  for (auto& probed : probes) {
    Inventory found = probed.get();
    std::ranges::move(found.problems, std::back_inserter(all.problems));
    // One driver may be listed under two names. A model is driven by the first driver that has it.
    std::erase_if(found.instances, [&](const Instance& instance) {
      return std::ranges::any_of(all.instances, [&](const Instance& known) {
        return known.device.id == instance.device.id;
      });
    });
    std::ranges::move(found.instances, std::back_inserter(all.instances));
  }
  return all;
}

}  // namespace ndtune
