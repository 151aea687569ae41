#include "client/interposer/eligibility.h"

#include <fmt/format.h>

#include "tuner/model/rewriter.h"
#include "tuner/model/tokens.h"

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
  const std::vector<Token> tokens = tokenize(build.source);
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (tokens[i].text != "pragma" && tokens[i].text != "_Pragma") continue;
    for (const std::size_t end = end_of_line(tokens, i); i + 1 < end;) {
      const std::string& text = tokens[++i].text;
      for (const char* word : kLoosePragmas) {
        if (text.find(word) != std::string::npos) refuse(fmt::format("the pragma {}", word));
      }
    }
  }
}

}  // namespace

void require_eligible(const Geometry& geometry, const KernelState& kernel,
                      const std::string& entry) {
  if (!kernel.build) throw LeftAlone("its program is a binary, or was linked from parts");
  const Build& build = *kernel.build;
  if (!build.problem.empty()) throw LeftAlone(build.problem);
  for (const char* variable : kOptionVariables) {
    if (const char* value = secure_getenv(variable); value != nullptr && *value != '\0')
      throw LeftAlone(fmt::format("{} changes how it is built", variable));
  }
  if (const std::string why = dependence_of(build.source, build.options, entry); !why.empty())
    throw LeftAlone(why);
  require_exact_arithmetic(build);
  if (geometry.global[0] == 0) throw LeftAlone("the app launches it at too many sizes");
  if (geometry.offset) throw LeftAlone("it is launched with a global offset");
  for (std::size_t d = 0; d < geometry.dimensions(); ++d) {
    if (geometry.local[d] != 0 && geometry.global[d] % geometry.local[d] != 0)
      throw LeftAlone("its groups are not uniform: the local size does not divide the global size");
  }
}

}  // namespace ndtune::interposer
