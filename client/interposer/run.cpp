#include "client/interposer/run.h"

#include <sys/resource.h>

#include "client/interposer/driver.h"
#include "client/recording/compiler_socket.h"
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

compiler::Response ask_compiler(const compiler::Request& request, const FileReader& read) {
  // Other processes of the app may be ahead in the queue.
  constexpr Seconds kPatience{3 * compiler::kMostCompileSeconds};
  const Descriptor run = connect_to_run(this_run()->folder);
  auto response = run.get() < 0
                      ? std::nullopt
                      : compiler::send_request({run.get(), run.get(), kPatience}, request, read);
  if (!response) throw LeftAlone("`ndtune run` could not be asked to analyse it");
  return std::move(*response);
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
