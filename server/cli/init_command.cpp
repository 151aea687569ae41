#include <fstream>

#include "server/cli/commands.h"
#include "server/cli/display.h"
#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/compiler/compiler.h"
#include "tuner/compiler/draft/draft.h"
#include "tuner/compiler/package.h"
#include "tuner/model/guesses.h"

namespace ndtune {
namespace {

struct InitArguments {
  std::string file;
  std::string entry;
  std::string options;
};

void init_command(const InitArguments& arguments) {
  namespace fs = std::filesystem;
  const fs::path file = arguments.file;
  const FileReader beside = folder_reader(file.parent_path(), kLargestSource);
  const BuildOptions options = BuildOptions::parse(arguments.options);
  const std::string source =
      compiler::self_contained(read_file(file, kLargestSource), file.filename(), options, beside)
          .source;
  const Draft draft = draft_manifest(source, options.compiler, arguments.entry, file);

  Json manifest = {
      {"name", draft.manifest.at("name")},
      {"description", fmt::format("{}{}.", kDraftPreamble, fmt::join(draft.guesses, "; "))},
      {"source", file.filename()}};
  manifest.update(draft.manifest);
  if (!arguments.options.empty())
    manifest["options"] = trim(arguments.options + " " + manifest.value("options", ""));
  const std::string name =
      read_package(Field(manifest, "the manifest for " + file.string()), beside)
          .kernel.manifest.name;

  fs::path target = file.parent_path() / "kernel.json";
  if (fs::exists(target)) target.replace_filename(name + ".json");
  if (fs::exists(target))
    fail(Fault::conflict, "{} exists already; edit it, or move it away", target.string());
  if (!(std::ofstream(target) << dump_json(manifest, 2) << '\n' << std::flush)) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + target.string());
  }
  fmt::print(
      stderr,
      "These are guesses. Correct any that is wrong, then run `ndtune tune` on the file. An app\n"
      "keeps its own launch where ours rests on one under \"guessed\"; delete those that are "
      "right.\n{}\n",
      printable(fmt::format("  {}", fmt::join(draft.guesses, "\n  "))));
  fmt::print("{}\n", target.string());
}

}  // namespace

void declare_init(CommandLine& line) {
  Command command = line.add("init", "Write a manifest from a kernel's source");
  auto& arguments = command.runs(init_command);
  command.add_ignored_state();
  command.add("file", arguments.file, "An OpenCL source file").required();
  command.add("--entry", arguments.entry, "The kernel function, if the file has several")
      .value_name("NAME");
  command.add("--options", arguments.options, "Its build options; -I is relative to the file")
      .value_name("TEXT");
}

}  // namespace ndtune
