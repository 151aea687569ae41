#include "tuner/worker/signature.h"

#include <fmt/format.h>

#include <algorithm>

namespace ndtune::worker {
namespace {

enum class Kind : std::uint8_t { scalar, buffer, local };

struct Parameter {
  std::string name;
  std::string type;
  Kind kind = Kind::scalar;
};

std::vector<Parameter> parameters_of(const cl::Kernel& kernel, cl_uint count) {
  std::vector<Parameter> parameters;
  try {
    for (cl_uint i = 0; i < count; ++i) {
      Parameter parameter{kernel.getArgInfo<CL_KERNEL_ARG_NAME>(i),
                          kernel.getArgInfo<CL_KERNEL_ARG_TYPE_NAME>(i)};
      const auto space = kernel.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(i);
      if (space == CL_KERNEL_ARG_ADDRESS_LOCAL) {
        parameter.kind = Kind::local;
      } else if (space != CL_KERNEL_ARG_ADDRESS_PRIVATE) {
        parameter.kind = Kind::buffer;
      }
      parameters.push_back(std::move(parameter));
    }
  } catch (const cl::Error& error) {
    if (error.err() != CL_KERNEL_ARG_INFO_NOT_AVAILABLE) throw;
  }
  return parameters;
}

/// Signedness may differ, and a pointer may see its buffer as vectors of any width. The name of a
/// typedef or struct tells nothing.
bool fits(const NamedArg& arg, const Parameter& parameter) {
  const auto type = ElementType::parse(
      trim(std::string_view(parameter.type).substr(0, parameter.type.find('*'))));
  return !type ||
         (type->is_real() == arg.type.is_real() && type->scalar_bytes == arg.type.scalar_bytes &&
          (parameter.kind != Kind::scalar || type->lanes() == arg.type.lanes()));
}

std::string misfit(const Arg& arg, const Parameter& parameter) {
  if (parameter.type.starts_with("image") || parameter.type == "sampler_t") {
    return "ndtune cannot supply images or samplers";
  }
  if (arg.index() != static_cast<std::size_t>(parameter.kind)) {
    constexpr std::array kFixes{R"(it is a scalar, so give it a "value")",
                                R"(it is a buffer, so give it a "count")",
                                R"(it is a __local buffer, so give it a "local" count)"};
    return kFixes[static_cast<std::size_t>(parameter.kind)];
  }
  return fits(named(arg), parameter)
             ? ""
             : fmt::format(R"(change its "type" from {})", named(arg).type.name());
}

}  // namespace

void check_signature(const cl::Kernel& kernel, const Manifest& manifest, const Stage& stage) {
  const auto count = kernel.getInfo<CL_KERNEL_NUM_ARGS>();
  const std::vector<Parameter> parameters = parameters_of(kernel, count);
  std::vector<std::string> declared;
  std::vector<std::string> given;
  std::ranges::transform(parameters, std::back_inserter(declared), &Parameter::name);
  given.reserve(stage.args.size());
  for (const std::size_t index : stage.args) given.push_back(name_of(manifest.args[index]));

  if (count != given.size()) {
    throw TrialFailure(
        Outcome::refused,
        fmt::format("args: {}({}) takes {} arguments, but the manifest lists {}: {}", stage.entry,
                    fmt::join(declared, ", "), count, given.size(), fmt::join(given, ", ")));
  }
  // Stages may swap buffers on purpose.
  if (manifest.stages.size() == 1 && declared != given &&
      std::ranges::is_permutation(declared, given)) {
    throw TrialFailure(Outcome::refused, fmt::format("args: list them in the order of {}({})",
                                                     stage.entry, fmt::join(declared, ", ")));
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const std::string problem = misfit(manifest.args[stage.args[i]], parameters[i]);
    if (problem.empty()) continue;
    throw TrialFailure(
        Outcome::refused,
        fmt::format("args[{}] ({}) does not fit the argument \"{} {}\" of {}: {}", stage.args[i],
                    given[i], parameters[i].type, declared[i], stage.entry, problem));
  }
}

}  // namespace ndtune::worker
