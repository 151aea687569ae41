#include "tuner/worker/programs.h"

#include <fmt/format.h>

#include "tuner/model/settings.h"

namespace ndtune::worker {
namespace {

constexpr std::size_t kMostPrograms = 256;

/// Intel's CPU driver runs items as vector lanes in spite of any volatile, unless told not to.
constexpr std::string_view kNoLanes = R"(#ifdef cl_intel_vec_len_hint
#define kernel kernel __attribute__((intel_vec_len_hint(1)))
#define __kernel __kernel __attribute__((intel_vec_len_hint(1)))
#endif
)";

/// OpenCL promises no order among groups, or among items between barriers. Renumbering them is
/// therefore another valid schedule, and one that even a single-threaded device will follow.
/// The volatile keeps a CPU driver from running items as vector lanes, where colliding updates are
/// lost in the same way whichever end they are numbered from.
std::string mirror_prelude(const GroupUse& use) {
  // The macros below would not reach those.
  if (use.hidden_ids) return "";
  const bool collective = use.collective;
  return fmt::format(R"(
size_t ndtune_group_id(uint d) {{ return get_num_groups(d) - 1 - get_group_id(d); }}
size_t ndtune_local_id(uint d) {{ volatile size_t id = {}get_local_id(d); return id; }}
size_t ndtune_global_id(uint d) {{ volatile size_t id = {}; return id; }}
#undef get_group_id
#undef get_local_id
#undef get_global_id
#define get_group_id ndtune_group_id
#define get_local_id ndtune_local_id
#define get_global_id ndtune_global_id
{})",
                     collective ? "" : "get_local_size(d) - 1 - ",
                     // The second holds for groups of unequal size too, which a driver may choose.
                     collective ? "ndtune_group_id(d) * get_local_size(d) + get_local_id(d)"
                                : "get_global_size(d) - 1 - get_global_id(d)",
                     collective ? "" : kNoLanes);
}

std::string with_file_name(std::string log, const std::string& name) {
  for (auto at = log.find(kMainFile); at != std::string::npos;
       at = log.find(kMainFile, at + name.size())) {
    log.replace(at, kMainFile.size(), name);
  }
  return log;
}

}  // namespace

Program Programs::build(const std::string& text, const std::string& options, Form form) const {
  const Manifest& manifest = kernel_.manifest;
  const std::string source =
      fmt::format("{}#line 1 \"{}\"\n{}",
                  form == Form::mirrored ? mirror_prelude(manifest.groups) : "", kMainFile, text);
  cl::Program built;
  try {
    built = cache_.build(source, options);
  } catch (const TrialFailure& failure) {
    throw TrialFailure(Outcome::build_failed, with_file_name(failure.what(), kernel_.source_name));
  }

  const std::string names = built.getInfo<CL_PROGRAM_KERNEL_NAMES>();
  const std::vector<std::string_view> entries = split(names, ';');
  Program program;
  for (const Stage& stage : manifest.stages) {
    if (std::ranges::find(entries, stage.entry) == entries.end()) {
      throw TrialFailure(
          Outcome::build_failed,
          fmt::format("entry: {} has no kernel {}; {}", kernel_.source_name, quote(stage.entry),
                      suggest(stage.entry, {entries.begin(), entries.end()})));
    }
    const cl::Kernel& kernel = program.stages.emplace_back(built, stage.entry.c_str());
    if (const auto count = kernel.getInfo<CL_KERNEL_NUM_ARGS>(); count != stage.args.size()) {
      throw TrialFailure(Outcome::refused,
                         fmt::format("args: {} takes {} arguments, but the manifest lists {}",
                                     stage.entry, count, stage.args.size()));
    }
    // Before any __local argument is set, this is the kernel's own use.
    const auto device = built.getInfo<CL_PROGRAM_DEVICES>().front();
    program.own_local_bytes = std::max(
        program.own_local_bytes,
        static_cast<std::int64_t>(kernel.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device)));
  }
  return program;
}

std::shared_ptr<Program> Programs::get(const Config& config, const Size& size, Form form) {
  const std::string options = build_options(config, kernel_.manifest, size);
  const std::tuple key(config.variant.source, options, form == Form::mirrored);
  if (const auto found = built_.find(key); found != built_.end()) return found->second;
  if (built_.size() == kMostPrograms) built_.clear();
  const VariantSources::Code code = variants_.code(config.variant.source);
  if (!code && !config.is_own_source())
    throw TrialFailure(Outcome::refused, "the code of this variant is not stored");
  auto program = std::make_shared<Program>(build(code ? *code : kernel_.source, options, form));
  built_.emplace(key, program);
  return program;
}

}  // namespace ndtune::worker
