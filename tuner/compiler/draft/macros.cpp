#include "tuner/compiler/draft/macros.h"

#include "tuner/compiler/compiler.h"

namespace ndtune::compiler {
namespace {

/// It suits a tile, a group, a radius and a count of iterations alike.
constexpr std::int64_t kGuessedValue = 16;
/// One error can hide the next.
constexpr int kMostAttempts = 4;

std::map<std::string, OpenMacro> defaults_in(const TextFacts& text) {
  std::map<std::string, OpenMacro> macros;
  for (const auto& [name, body] : text.defaults) {
    const bool bracketed = body.starts_with('(') && body.ends_with(')');
    const std::string digits = bracketed ? body.substr(1, body.size() - 2) : body;
    const auto value = parse_integer(digits);
    if (value && std::to_string(*value) == digits && !is_reserved(name) && name != "NULL")
      macros[name] = {*value, true};
  }
  return macros;
}

Analysis analyse_with(AnalysisRequest request, const CompletedKernel& kernel) {
  for (const std::string& name : kernel.types) request.options += fmt::format(" -D{}=float", name);
  for (const auto& [name, macro] : kernel.macros) {
    request.options += fmt::format(" -D{}={}", name, macro.value);
    request.symbolic.insert(name);
  }
  return analyse(request);
}

}  // namespace

CompletedKernel complete_kernel(const std::string& source, const std::string& options,
                                const std::string& entry, const std::string& origin) {
  AnalysisRequest request{.source = source, .options = options, .coarsen = false};
  if (!entry.empty()) request.entries = {entry};
  const TextFacts text = scan(source, options);
  CompletedKernel kernel{.macros = defaults_in(text)};
  const Analysis first = analyse_with(request, kernel);
  Analysis analysis = first;
  for (int attempt = 1; attempt < kMostAttempts && !analysis.error.empty(); ++attempt) {
    if (analysis.undeclared_types.empty() && analysis.undeclared_values.empty()) break;
    // An unknown type leaves its variables undeclared too, so types go first.
    kernel.types.insert(analysis.undeclared_types.begin(), analysis.undeclared_types.end());
    for (const std::string& name : analysis.undeclared_values) {
      if (analysis.undeclared_types.empty()) kernel.macros[name] = {kGuessedValue};
    }
    analysis = analyse_with(request, kernel);
  }
  if (!analysis.error.empty())
    fail("{}: {}; mend that, or write the manifest by hand", origin, first.explain_error(true));

  // Defining one that the source asks to be defined, even as 0, would choose another branch.
  for (const std::string& name : analysis.undefined_in_if) {
    if (!is_reserved(name) && !text.in_ifdef.contains(name) && !text.defined.contains(name))
      kernel.macros.try_emplace(name);
  }

  const std::vector<std::string>& names = analysis.kernel_names;
  if (names.empty()) fail("{} defines no __kernel function", origin);
  if (entry.empty() && names.size() > 1)
    fail("{} has several kernels; choose one of {} with --entry", origin, fmt::join(names, ", "));
  if (analysis.kernels.empty())
    fail("{} has no kernel {}; {}", origin, quote(entry), suggest(entry, names));
  kernel.facts = std::move(analysis.kernels.front());
  return kernel;
}

}  // namespace ndtune::compiler
