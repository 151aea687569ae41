#include "tuner/compiler/signature.h"

#include <fmt/format.h>

#include <algorithm>

namespace ndtune::compiler {
namespace {

using Kind = Parameter::Kind;

/// Signedness may differ, and a pointer may see its buffer as vectors of any width. A buffer of
/// structs may have any type, and a struct that is passed by value any of its size.
bool fits(const NamedArg& arg, const Parameter& parameter) {
  const auto type = ElementType::parse(parameter.element);
  if (!type) return parameter.kind != Kind::value || parameter.bytes == arg.type.bytes();
  return type->is_real() == arg.type.is_real() && type->scalar_bytes == arg.type.scalar_bytes &&
         (parameter.kind != Kind::value || type->lanes() == arg.type.lanes());
}

std::string misfit(const Arg& arg, const Parameter& parameter) {
  const Kind given = match(
      arg, [](const ScalarArg&) { return Kind::value; },
      [](const BufferArg&) { return Kind::buffer; }, [](const LocalArg&) { return Kind::local; });
  if (given != parameter.kind) {
    switch (parameter.kind) {
      case Kind::value:
        return R"(it is a scalar, so give it a "value")";
      case Kind::buffer:
        return R"(it is a buffer, so give it a "count")";
      case Kind::local:
        return R"(it is a __local buffer, so give it a "local" count)";
      case Kind::image:
      case Kind::sampler:
        return "ndtune cannot supply images or samplers";
      case Kind::other:
        return "ndtune cannot supply that type";
    }
  }
  if (fits(named(arg), parameter)) return "";
  return fmt::format(R"(change its "type" from {} to {})", named(arg).type.name(),
                     parameter.element.empty() ? fmt::format("one of {} bytes", parameter.bytes)
                                               : parameter.element);
}

std::string stage_misfit(const Manifest& manifest, const Stage& stage, const KernelFacts& kernel) {
  const std::vector<Parameter>& parameters = kernel.parameters;
  std::vector<std::string> declared;
  std::vector<std::string> given;
  std::ranges::transform(parameters, std::back_inserter(declared), &Parameter::name);
  std::ranges::transform(stage.args, std::back_inserter(given),
                         [&](std::size_t index) { return name_of(manifest.args[index]); });
  if (declared.size() != given.size()) {
    return fmt::format("args: {}({}) takes {} arguments, but the manifest lists {}: {}",
                       stage.entry, fmt::join(declared, ", "), declared.size(), given.size(),
                       fmt::join(given, ", "));
  }
  // Stages may swap buffers on purpose.
  if (manifest.stages.size() == 1 && declared != given &&
      std::ranges::is_permutation(declared, given))
    return fmt::format("args: list them in the order of {}({})", stage.entry,
                       fmt::join(declared, ", "));
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string problem = misfit(manifest.args[stage.args[i]], parameters[i]);
    if (problem.empty()) continue;
    return fmt::format("args[{}] ({}) does not fit the argument \"{} {}\" of {}: {}", stage.args[i],
                       given[i], parameters[i].type_name, declared[i], stage.entry, problem);
  }
  return "";
}

}  // namespace

std::string find_misfit(const Manifest& manifest, const Analysis& analysis) {
  for (const Stage& stage : manifest.stages) {
    const KernelFacts* kernel = analysis.find(stage.entry);
    std::string problem = kernel != nullptr ? stage_misfit(manifest, stage, *kernel) : "";
    if (!problem.empty()) return problem;
  }
  return "";
}

}  // namespace ndtune::compiler
