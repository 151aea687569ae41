#include <fmt/format.h>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "tuner/compiler/package.h"
#include "tuner/exchange/t1.h"
#include "tuner/model/settings.h"

namespace ndtune {
namespace {

struct InspectArguments {
  std::string file;
  bool print_inline = false;
  bool print_sizes = false;
};

void inspect_command(const InspectArguments& arguments) {
  const auto t1 = load_t1(arguments.file);
  const KernelPackage package = t1 ? t1->package : load_package(arguments.file);
  const Kernel& kernel = package.kernel;
  std::vector<std::string> sizes;
  sizes.reserve(kernel.manifest.sizes.size());
  for (const Size& size : kernel.manifest.sizes)
    sizes.push_back(format_size(size, kernel.manifest));

  if (arguments.print_inline) {
    print_json(inline_manifest(kernel, package.data));
  } else if (arguments.print_sizes) {
    fmt::print("{}\n", fmt::join(sizes, "\n"));
  } else {
    require_fitting_arguments(kernel);
    const std::string& refusal = kernel.unrewritten;
    print_table({{"kernel", kernel.manifest.name},
                 {"version", kernel.version},
                 {"sizes", fmt::format("{}", fmt::join(sizes, " "))},
                 {"rewritten", refusal.empty() ? "yes" : "no: " + refusal}});
  }
}

}  // namespace

void declare_inspect(CommandLine& line) {
  Command command = line.add("inspect", "Check and describe a manifest, without a device");
  auto& arguments = command.runs(inspect_command);
  command.add_ignored_state();
  command.add("manifest", arguments.file, "A manifest or a T1 file").required();
  const Flag whole =
      command.add_switch("--inline", arguments.print_inline,
                         "Print it with all content inline, as PUT /kernels takes it");
  command.add_switch("--sizes", arguments.print_sizes, "Print only its sizes, one on each line")
      .excludes(whole);
}

}  // namespace ndtune
