#include "tuner/worker/macro_probe.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>

namespace ndtune::worker {
namespace {

/// Every full-profile device has this much constant memory, which is where the text lies.
constexpr std::size_t kMostProbeBytes = std::size_t{64} << 10;

/// Whether the preprocessor computes this name wherever it is used, so that it has no fixed text.
/// Some of these cannot even be expanded without an argument.
bool is_computed(std::string_view name) {
  constexpr std::array<std::string_view, 11> kNames{
      "_Pragma",  "__building_module", "__BASE_FILE__", "__COUNTER__",
      "__DATE__", "__FILE__",          "__FILE_NAME__", "__INCLUDE_LEVEL__",
      "__LINE__", "__TIME__",          "__TIMESTAMP__"};
  return name.starts_with("__has_") || name.starts_with("__is_") ||
         std::ranges::count(kNames, name) > 0;
}

/// A kernel that copies out a line `NAME(expansion)` for each name that is defined. The parentheses
/// let an expansion hold commas, since OpenCL C has no variadic macros. All of the kernel's own
/// names have a prefix, so that no -D option changes them.
std::string probe_source(const std::vector<std::string>& names) {
  std::string lines;
  for (const std::string& name : names) {
    lines += fmt::format("#ifdef {0}\n\"{0}\" {1} \"\\n\"\n#endif\n", name,
                         is_computed(name) ? fmt::format("\"({})\"", name)
                                           : fmt::format("ndtune_probe_expand({})", name));
  }
  return fmt::format(R"(#define ndtune_probe_quote(text) #text
#define ndtune_probe_expand(name) ndtune_probe_quote((name))
__constant char ndtune_probe_text[] = ""
{};
__kernel void ndtune_probe(__global char* ndtune_out) {{
  for (unsigned ndtune_i = 0; ndtune_i < sizeof(ndtune_probe_text) && ndtune_i < {}; ++ndtune_i)
    ndtune_out[ndtune_i] = ndtune_probe_text[ndtune_i];
}}
)",
                     lines, kMostProbeBytes);
}

std::string run_probe(const Context& context, const cl::Program& program) {
  std::string text(kMostProbeBytes, '\0');
  const cl::Buffer out(context.context, CL_MEM_COPY_HOST_PTR, text.size(), text.data());
  cl::Kernel kernel(program, "ndtune_probe");
  kernel.setArg(0, out);
  context.queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1, 1);
  context.queue.enqueueReadBuffer(out, CL_TRUE, 0, text.size(), text.data());
  const std::size_t end = text.find('\0');
  if (end == std::string::npos) {
    throw TrialFailure(Outcome::refused,
                       fmt::format("their expansions take over {} bytes", kMostProbeBytes));
  }
  text.resize(end);
  return text;
}

}  // namespace

std::map<std::string, std::string> probe_macros(const Context& context, const ProgramCache& cache,
                                                const std::string& options,
                                                const std::vector<std::string>& names) {
  const std::string text = run_probe(context, cache.build(probe_source(names), options));
  std::map<std::string, std::string> defined;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t open = line.find('(');
    if (open == std::string_view::npos) continue;
    defined.emplace(line.substr(0, open), trim(line.substr(open + 1, line.size() - open - 2)));
  }
  return defined;
}

}  // namespace ndtune::worker
