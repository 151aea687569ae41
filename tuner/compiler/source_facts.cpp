#include "tuner/compiler/source_facts.h"

#include <algorithm>

#include "tuner/compiler/compiler.h"
#include "tuner/compiler/group_hints.h"
#include "tuner/compiler/kernel_analysis.h"

namespace ndtune::compiler {
namespace {

/// With more ways to compile a source than this, the worst is assumed of it.
constexpr std::size_t kMostAlternatives = 24;

/// Each other way in which params or a device could choose the code. Nothing if there are too many.
std::optional<std::vector<AnalysisRequest>> alternatives(const Kernel& kernel,
                                                         const TextFacts& text) {
  const Manifest& manifest = kernel.manifest;
  std::vector<std::vector<std::int64_t>> settings{manifest.reference.params};
  for (std::size_t i = 0; i < manifest.params.size(); ++i) {
    const Param& param = manifest.params[i];
    if (!text.in_if.contains(param.name) && !(text.pastes && param.compiled)) continue;
    if (settings.size() * param.values.size() > kMostAlternatives) return std::nullopt;
    for (std::vector<std::int64_t> setting : std::exchange(settings, {})) {
      for (const std::int64_t value : param.values) {
        setting[i] = value;
        settings.push_back(setting);
      }
    }
  }
  std::erase(settings, manifest.reference.params);
  std::vector<AnalysisRequest> requests;
  std::ranges::transform(settings, std::back_inserter(requests),
                         [&](const auto& params) { return request_for(kernel, params); });
  // A captured kernel is only ever used on one device, whose own macros its job looks at.
  for (const std::string& name : device_macros(manifest, text)) {
    if (manifest.captured || !is_reserved(name)) continue;
    if (requests.size() > kMostAlternatives) return std::nullopt;
    // The value passes any test for a later version.
    for (const Dialect& dialect : {Dialect{{{name, "1000"}}}, Dialect{{}, {name}}})
      requests.push_back(request_for(kernel, manifest.reference.params, dialect));
  }
  for (AnalysisRequest& request : requests) request.coarsen = false;
  return requests;
}

/// A size variable is passed as a macro if the source uses it without giving it a meaning, or
/// gives it only a default.
void find_macro_sizes(Kernel& kernel, const TextFacts& text) {
  Manifest& manifest = kernel.manifest;
  manifest.macro_sizes = 0;
  std::map<std::string, VariableSet> undecided;
  for (std::size_t i = 0; i < manifest.size_variables.size(); ++i) {
    const std::string& name = manifest.size_variables[i];
    if (!text.identifiers.contains(name) || text.defined.contains(name) ||
        std::ranges::count(manifest.args, name, name_of) > 0)
      continue;
    if (text.tested.contains(name)) {
      manifest.macro_sizes |= VariableSet{1} << i;
    } else {
      undecided[name] = VariableSet{1} << i;
    }
  }
  if (undecided.empty()) return;
  std::vector requests = alternatives(kernel, text).value_or(std::vector<AnalysisRequest>{});
  requests.push_back(request_for(kernel, manifest.reference.params));
  for (const AnalysisRequest& request : requests) {
    for (const std::string& name : analyse(request).undeclared_values) {
      if (undecided.contains(name)) manifest.macro_sizes |= undecided.at(name);
    }
  }
}

/// For each stage, whether any way to compile it could depend on its group.
std::vector<bool> find_group_use(const Kernel& kernel, const TextFacts& text,
                                 const Analysis& usual) {
  const Manifest& manifest = kernel.manifest;
  std::vector<bool> depends(manifest.stages.size(), false);
  const auto note = [&](const Analysis& analysis, bool if_unknown) {
    for (std::size_t i = 0; i < depends.size(); ++i) {
      const KernelFacts* facts = analysis.find(manifest.stages[i].entry);
      depends[i] = depends[i] || (facts != nullptr ? facts->depends_on_group() : if_unknown);
    }
  };
  note(usual, text.mentions_groups());
  if (!text.mentions_groups() || std::ranges::count(depends, false) == 0) return depends;
  const auto others = alternatives(kernel, text);
  bool by_size = false;
  for (std::size_t i = 0; i < manifest.size_variables.size(); ++i)
    by_size = by_size || (manifest.is_macro(i) && text.in_if.contains(manifest.size_variables[i]));
  if (!others || by_size) {
    note({}, true);
    return depends;
  }
  // What does not compile with a device's macro changed is usually a type that the device lacks.
  for (const AnalysisRequest& request : *others)
    note(analyse(request), request.dialect.undefined.empty());
  return depends;
}

bool scatters(const KernelFacts& kernel) {
  return std::ranges::any_of(kernel.accesses, [&](const Access& access) {
    return access.kind == Access::Kind::add && kernel.is_buffer(access.base) &&
           std::ranges::any_of(access.index.symbols(), [](const std::string& symbol) {
             return symbol.starts_with(kUnknownMark);
           });
  });
}

}  // namespace

Analysis read_source_facts(Kernel& kernel) {
  Manifest& manifest = kernel.manifest;
  const TextFacts text = scan(kernel.source, manifest.options);
  find_macro_sizes(kernel, text);
  Analysis analysis = analyse(request_for(kernel, manifest.reference.params));

  GroupUse& use = manifest.groups = {find_group_use(kernel, text, analysis)};
  const KernelFacts* first = analysis.find(manifest.stages.front().entry);
  // Code that has not been seen may declare anything.
  const bool seen = first != nullptr && first->depends_on_group() == use.stages.front();
  use.fixed_arrays = use.any() && (seen ? !first->local_arrays.empty()
                                        : text.may_use("__local") || text.may_use("local"));
  if (seen && use.any() && manifest.searches_local()) guess_groups(manifest, *first, use);
  use.scatters = std::ranges::any_of(analysis.kernels, scatters);
  use.hidden_ids = text.may_use("asm") || text.mentions("__asm") || text.mentions("linear_id");
  use.collective = text.mentions("sub_group") || text.mentions("work_group_scan") ||
                   text.mentions("work_group_broadcast");

  kernel.unrewritten = rewriting_of(manifest, text, analysis).refusal;
  kernel.analysed = true;
  return analysis;
}

}  // namespace ndtune::compiler
