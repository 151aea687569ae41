#include "tuner/compiler/kernel_analysis.h"

#include <algorithm>

namespace ndtune::compiler {
namespace {

std::string refusal_by(const Manifest& manifest, const TextFacts& text) {
  const VariableSet params =
      Manifest::from_slot(manifest.param_slot(0)) & ~Manifest::from_slot(manifest.local_slot(0));
  if (std::ranges::any_of(manifest.stages.front().global,
                          [&](const Expression& e) { return (e.uses() & params) != 0; })) {
    return "its own params set the work per item";
  }
  if (std::ranges::any_of(manifest.args,
                          [&](const Arg& arg) { return manifest.follows_settings(arg); })) {
    return "its arguments follow the launch's settings";
  }
  for (std::size_t i = 0; i < manifest.size_variables.size(); ++i) {
    if (manifest.is_macro(i) && text.in_if.contains(manifest.size_variables[i]))
      return "an #if chooses its code by its size";
  }
  return "";
}

}  // namespace

AnalysisRequest request_for(const Kernel& kernel, const std::vector<std::int64_t>& params,
                            const Dialect& dialect) {
  const Manifest& manifest = kernel.manifest;
  AnalysisRequest request{.source = kernel.source, .options = manifest.options, .dialect = dialect};
  const auto define = [&](const std::string& name, std::int64_t value) {
    request.options += fmt::format(" -D{}={}", name, value);
    request.symbolic.insert(name);
  };
  for (std::size_t i = 0; i < params.size(); ++i) {
    if (manifest.params[i].compiled) define(manifest.params[i].name, params[i]);
  }
  for (std::size_t i = 0; i < manifest.size_variables.size(); ++i) {
    if (manifest.is_macro(i)) define(manifest.size_variables[i], manifest.sizes.front()[i]);
  }
  std::ranges::transform(manifest.stages, std::back_inserter(request.entries), &Stage::entry);
  return request;
}

std::vector<std::string> device_macros(const Manifest& manifest, const TextFacts& text) {
  const std::vector<std::string> variables = manifest.variables();
  std::vector<std::string> names;
  std::ranges::copy_if(text.tested, std::back_inserter(names), [&](const std::string& name) {
    const auto given = text.defaults.find(name);
    // An include guard or a default is the source's own, unless its name is reserved.
    const bool own = given != text.defaults.end() && !is_reserved(name);
    return is_identifier(name) && !own && (!text.defined.contains(name) || is_reserved(name)) &&
           std::ranges::count(variables, name) == 0;
  });
  return names;
}

Dialect dialect_of(const std::vector<std::string>& asked,
                   std::map<std::string, std::string> defined, std::int64_t address_bits) {
  Dialect dialect{.defined = std::move(defined), .address_bits = address_bits};
  for (const std::string& name : asked) {
    if (!dialect.defined.contains(name)) dialect.undefined.insert(name);
  }
  return dialect;
}

Rewriting rewriting_of(const Manifest& manifest, const TextFacts& text, const Analysis& analysis) {
  if (!manifest.rewrite) return {.refusal = R"(the manifest says "rewrite": false)"};
  if (manifest.stages.size() > 1) return {.refusal = "it has several stages"};
  if (!analysis.error.empty()) return {.refusal = analysis.explain_error(manifest.public_source)};
  const KernelFacts* facts = analysis.find(manifest.stages.front().entry);
  if (facts == nullptr) return {.refusal = "its source has no kernel of that name"};
  // What the source does is the more useful of two reasons.
  const std::string why = facts->refusal.empty() ? refusal_by(manifest, text) : facts->refusal;
  if (!why.empty()) return {.refusal = why};
  return {.code = facts->coarsened};
}

}  // namespace ndtune::compiler
