#include "client/interposer/eligibility.h"

#include <fmt/format.h>

#include "client/interposer/run.h"

namespace ndtune::interposer {
namespace {

/// With these a compiler may give other bits each time that it compiles a kernel, and perhaps only
/// for rare values. Some drivers compile again for each local size.
constexpr std::array kLooseOptions{"-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations",
                                   "-cl-finite-math-only", "-cl-no-signed-zeros"};
/// The same, as the words of Clang's pragmas.
constexpr std::array kLoosePragmas{"reassociate", "reciprocal", "float_control", "vectorize",
                                   "interleave"};
/// Drivers add these to the options of each build.
constexpr std::array kOptionVariables{"POCL_EXTRA_BUILD_FLAGS", "AMD_OCL_BUILD_OPTIONS",
                                      "AMD_OCL_BUILD_OPTIONS_APPEND"};

void require_exact_arithmetic(const Build& build) {
  const auto refuse = [](std::string_view cause) {
    throw LeftAlone(fmt::format("with {}, another launch may compute other bits", cause));
  };
  for (const std::string_view option : split(build.options, ' ')) {
    if (std::ranges::find(kLooseOptions, option) != kLooseOptions.end()) refuse(option);
  }
  if (!may_contain(build.source, {"pragma", "Pragma"})) return;
  const auto text = compiler::reply_in<compiler::ScanRequest>(
      ask_compiler(compiler::ScanRequest{build.source, build.options}, {}));
  for (const std::string& used : text.in_pragmas) {
    for (const char* word : kLoosePragmas) {
      if (used.find(word) != std::string::npos) refuse(fmt::format("the pragma {}", word));
    }
  }
}

/// A job reads the kernel again, with its device's own macros.
compiler::KernelFacts independent_kernel(const Build& build, const std::string& entry) {
  const compiler::Analysis analysis = compiler::analysis_in(ask_compiler(
      compiler::AnalysisRequest{
          .source = build.source, .options = build.options, .entries = {entry}, .coarsen = false},
      {}));
  if (!analysis.error.empty()) throw LeftAlone(analysis.explain_error(true));
  const compiler::KernelFacts* facts = analysis.find(entry);
  if (facts == nullptr) throw LeftAlone("only its device's own macros define it");
  if (!facts->hazards.empty()) throw LeftAlone(facts->hazards.front().text());
  return *facts;
}

}  // namespace

compiler::KernelFacts require_eligible(const Geometry& geometry, const KernelState& kernel,
                                       const std::string& entry) {
  if (!kernel.build) throw LeftAlone("its program is a binary, or was linked from parts");
  const Build& build = *kernel.build;
  if (!build.problem.empty()) throw LeftAlone(build.problem);
  for (const char* variable : kOptionVariables) {
    if (const char* value = secure_getenv(variable); value != nullptr && *value != '\0')
      throw LeftAlone(fmt::format("{} changes how it is built", variable));
  }
  compiler::KernelFacts facts = independent_kernel(build, entry);
  require_exact_arithmetic(build);
  if (geometry.global[0] == 0) throw LeftAlone("the app launches it at too many sizes");
  if (geometry.offset) throw LeftAlone("it is launched with a global offset");
  for (std::size_t d = 0; d < geometry.dimensions(); ++d) {
    if (geometry.local[d] != 0 && geometry.global[d] % geometry.local[d] != 0)
      throw LeftAlone("its groups are not uniform: the local size does not divide the global size");
  }
  return facts;
}

}  // namespace ndtune::interposer
