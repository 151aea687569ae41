#include "client/interposer/run.h"

#include <sys/resource.h>

#include "client/interposer/driver.h"
#include "tuner/base/bytes.h"

namespace ndtune::interposer {

const Run* this_run() {
  static const Run* const run = []() -> const Run* {
    const char* path = secure_getenv(kRunVariable);
    RunCounters* counters = path != nullptr ? RunCounters::open(path) : nullptr;
    if (counters == nullptr) return nullptr;
    counters->seen = true;
    if (runtime_without_icd() == nullptr) return new Run{{path}, *counters};
    counters->without_icd = true;
    return nullptr;
  }();
  return run;
}

void require_file_size(std::size_t bytes) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur) return;
  this_run()->counters.write_error = EFBIG;
  throw std::system_error(EFBIG, std::generic_category(), "the app's limit on files is too low");
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  require_file_size(bytes.size());
  try {
    // An app may outlive its run, or `ndtune forget`.
    if (std::filesystem::exists(this_run()->folder.path))
      std::filesystem::create_directories(path.parent_path());
    replace_file(path, bytes);
  } catch (const std::system_error& error) {
    this_run()->counters.write_error = error.code().value();
    throw;
  }
}

}  // namespace ndtune::interposer
