#include "tuner/pipeline/device_analysis.h"

#include "tuner/compiler/compiler.h"
#include "tuner/compiler/signature.h"
#include "tuner/executor/predefined_macros.h"

namespace ndtune {

DeviceAnalysis::DeviceAnalysis(const Kernel& kernel, WorkerPool& pool, const Instance& instance,
                               const std::stop_token& stop)
    : kernel_(kernel), text_(compiler::scan(kernel.source, kernel.manifest.options)) {
  const Manifest& manifest = kernel.manifest;
  dialect_.address_bits = instance.device.limits.address_bits;
  std::vector<std::string> names = compiler::device_macros(manifest, text_);
  // Asking costs a build, and the language version matters only to what does not compile without
  // it.
  if (names.empty()) usual_ = analyse(manifest.reference.params);
  if (!names.empty() || !usual_.error.empty()) {
    names.emplace_back("__OPENCL_C_VERSION__");
    std::string options;
    for (const std::string_view option : split(manifest.options, ' ')) {
      if (option.starts_with("-cl-")) options += fmt::format("{} ", option);
    }
    try {
      dialect_ = compiler::dialect_of(
          names, predefined_macros(pool, instance, options, names, stop), dialect_.address_bits);
      usual_ = analyse(manifest.reference.params);
    } catch (const ProbeFailure& failure) {
      usual_ = {.error = failure.what()};  // the reference's own build will say more
    }
  }
  rewriting_ = compiler::rewriting_of(manifest, text_, usual_);
}

compiler::Analysis DeviceAnalysis::analyse(const std::vector<std::int64_t>& params) const {
  return compiler::analyse(compiler::request_for(kernel_, params, dialect_));
}

void DeviceAnalysis::amend(GroupUse& use) const {
  use.stages.resize(kernel_.manifest.stages.size());
  for (std::size_t i = 0; i < use.stages.size(); ++i) {
    const compiler::KernelFacts* facts = usual_.find(kernel_.manifest.stages[i].entry);
    if (facts != nullptr ? facts->depends_on_group() : text_.mentions_groups())
      use.stages[i] = true;
  }
}

std::string DeviceAnalysis::objection(const std::vector<std::int64_t>& params) const {
  const Manifest& manifest = kernel_.manifest;
  if (!manifest.captured) {
    const bool usual = params == manifest.reference.params || !usual_.error.empty();
    return compiler::find_misfit(manifest, usual ? usual_ : analyse(params));
  }
  // No user has said that an app's kernel allows other launches, so analysis has to.
  if (!usual_.error.empty()) return usual_.explain_error(true);
  const compiler::KernelFacts* facts = usual_.find(manifest.stages.front().entry);
  if (facts == nullptr) return "its source has no kernel of that name";
  return facts->hazards.empty() ? "" : "on this device, " + facts->hazards.front().text();
}

bool DeviceAnalysis::admits_variants(const std::vector<std::int64_t>& params) const {
  return params == kernel_.manifest.reference.params ||
         compiler::rewriting_of(kernel_.manifest, text_, analyse(params)).code == rewriting_.code;
}

}  // namespace ndtune
