// A libFuzzer target for the parsers that we wrote. The first byte picks one, and anything but an
// InputError is a finding. scripts/fuzz runs it.

#include "tuner/base/error.h"
#include "tuner/base/npy.h"
#include "tuner/model/declared_package.h"
#include "tuner/model/default_launch.h"
#include "tuner/model/kernel.h"
#include "tuner/model/scalar.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

const Manifest& a_manifest() {
  static const Manifest manifest = read_manifest(Field(Json::parse(R"({
    "name": "k", "sizes": [{"nx": 8, "ny": 8}], "global": ["nx", "ny"],
    "args": [{"name": "a", "type": "float", "count": "nx * ny"}]})"),
                                                       ""));
  return manifest;
}

constexpr DeviceLimits kLimits{16, {16, 16, 16}, 1 << 15, 1 << 30, 1 << 30, 64};

void read_as_manifest(std::string_view text) {
  const KernelPackage package = read_declared(Field(parse_json(text, ""), ""));
  const Manifest& manifest = package.kernel.manifest;
  // What was read must come back as the same version, and be safe to plan with.
  const Json again = inline_manifest(package.kernel, package.data);
  if (read_declared(Field(again, "")).kernel.version != package.kernel.version) std::abort();
  const auto config = default_config(manifest, kLimits, manifest.sizes.front());
  const auto plan =
      config ? plan_launch(manifest, kLimits, manifest.sizes.front(), *config) : std::nullopt;
  for (const ScalarArg* arg : args_of<ScalarArg>(manifest.args)) {
    if (plan) encode_scalar(*arg, plan->bindings);
  }
}

void read_as_expression(std::string_view text) {
  const Expression expression = Expression::parse(text, {"a", "b", "c"});
  std::ignore = expression.evaluate({INT64_MIN, -1, INT64_MAX});
  std::ignore = expression.conjuncts();
}

void read_as_size(std::string_view text) {
  const Size size = parse_size(text, a_manifest());
  if (parse_size(format_size(size, a_manifest()), a_manifest()) != size) std::abort();
  plan_launch(a_manifest(), kLimits, size,
              {{}, Extent{4, 2, 1}, Variant{kUnstoredSource, {1, 16, 1}}});
}

}  // namespace
}  // namespace ndtune

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ndtune;
  if (size == 0) return 0;
  const std::string_view text(reinterpret_cast<const char*>(data) + 1, size - 1);
  try {
    if (data[0] == 'm') read_as_manifest(text);
    if (data[0] == 'e') read_as_expression(text);
    if (data[0] == 's') read_as_size(text);
    if (data[0] == 'n') npy_data(text, "", {});
  } catch (const InputError&) {
    // That is the right way to refuse.
  }
  return 0;
}
