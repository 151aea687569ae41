#include "server/cli/device_check.h"

#include <unistd.h>

#include "server/cli/jobs.h"
#include "tuner/compiler/package.h"
#include "tuner/lookup/export.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

/// One configuration, which runs for long enough that any working timer sees it.
constexpr std::string_view kManifest = R"({
  "name": "doctor", "rewrite": false, "cache": "warm",
  "code": "__kernel void doctor(__global uint* a) { a[get_global_id(0)] *= 3; }",
  "sizes": [{"n": 262144}], "global": ["n"], "local": [16],
  "args": [{"name": "a", "type": "uint", "count": "n"}]
})";

}  // namespace

DeviceCheck::Folder::Folder() : path(fs::temp_directory_path() / "ndtune-doctor-XXXXXX") {
  if (mkdtemp(path.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), "cannot make " + path);
}

DeviceCheck::Folder::~Folder() {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

DeviceCheck::DeviceCheck() : session_({.state = folder_.path}, /*runs_jobs=*/true) {
  register_package(session_, read_package(Field(Json::parse(kManifest), "the doctor's kernel")));
}

std::string DeviceCheck::problem_with(const std::string& device) {
  const JobDocument job =
      run_to_end(session_, {.kernel = "doctor", .device = device, .budget = "1s"});
  const RunDocument& run = job.runs.at(0);
  if (job.state != Job::State::done) {
    const std::string detail =
        run.failures && !run.failures->empty() ? run.failures->front().detail : "";
    return job.message.find(detail) != std::string::npos ? job.message
                                                         : job.message + ": " + detail;
  }
  const Json results =
      session_.call({"GET", "/results", {{"kernel", "doctor"}, {"device", device}}});
  const Field document = reply_field(results);
  const auto table = read_export(document, "doctor", read_device(document["devices"].items(1)[0]));
  const auto result = table ? table->find(table->kernel().manifest.sizes.front()) : nullptr;
  // Other warnings are about this moment and not about the device.
  return result && result->dead_timer ? result->warning : "";
}

}  // namespace ndtune
