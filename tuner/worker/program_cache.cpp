#include "tuner/worker/program_cache.h"

#include <fmt/format.h>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"

namespace ndtune::worker {
namespace {

/// A larger file in the cache is taken to be damaged.
constexpr std::size_t kLargestBinary = std::size_t{64} << 20;
/// A log is stored with its trial, and its first errors are the ones that matter.
constexpr std::size_t kLongestBuildLog = 16384;
/// A SHA-256 in hexadecimal.
constexpr std::size_t kHashLength = 64;

}  // namespace

std::filesystem::path ProgramCache::binary_file(const std::string& source,
                                                const std::string& options) const {
  const Device& device = context_.device;
  return cache_ / sha256(fmt::format("{}\n{}\n{}\n{}\n{}", device.id, device.name, device.driver,
                                     options, source));
}

cl::Program ProgramCache::build_from_source(const std::string& source,
                                            const std::string& options) const {
  cl::Program program(context_.context, source);
  try {
    program.build(context_.handle, options.c_str());
  } catch (const cl::Error& error) {
    if (error.err() == CL_OUT_OF_HOST_MEMORY) throw;
    const std::string log = program.getBuildInfo<CL_PROGRAM_BUILD_LOG>(context_.handle);
    throw TrialFailure(
        Outcome::build_failed,
        trim(log).empty() ? describe(error) : std::string(trim(log).substr(0, kLongestBuildLog)));
  }
  return program;
}

cl::Program ProgramCache::build(const std::string& source, const std::string& options) const {
  // Asking PoCL for a binary costs a second compilation, and its own cache serves as well.
  if (context_.device.is_cpu() || cache_.empty()) return build_from_source(source, options);

  // A file is a binary's hash and then the binary, since drivers may crash on a damaged one.
  const std::filesystem::path file = binary_file(source, options);
  try {
    const std::string stored = read_file(file, kLargestBinary);
    if (stored.size() > kHashLength && stored.starts_with(sha256(stored.substr(kHashLength)))) {
      const cl::Program::Binaries binaries{{stored.begin() + kHashLength, stored.end()}};
      cl::Program program(context_.context, {context_.handle}, binaries);
      program.build(context_.handle, options.c_str());
      return program;
    }
  } catch (const std::exception&) {
    // A missing or unusable binary is simply built again.
  }
  cl::Program program = build_from_source(source, options);
  try {
    const auto binaries = program.getInfo<CL_PROGRAM_BINARIES>();
    const std::string binary(binaries.at(0).begin(), binaries.at(0).end());
    replace_file(file, sha256(binary) + binary);
  } catch (const std::exception&) {
    // Without a stored binary, the next worker builds the program too.
  }
  return program;
}

}  // namespace ndtune::worker
