#include "client/registration.h"

#include <algorithm>

#include "tuner/model/declared_package.h"

namespace ndtune::client {
namespace {

namespace fs = std::filesystem;

/// The daemon asks once for each level of includes.
constexpr int kMostRounds = 34;
constexpr int kFilesWanted = 409;

/// Whether the source could take a size variable as a macro.
bool may_take_a_size(const Kernel& kernel) {
  const Manifest& manifest = kernel.manifest;
  const std::string& source = kernel.source;
  return std::ranges::any_of(manifest.size_variables, [&](const std::string& name) {
    if (std::ranges::count(manifest.args, name, name_of) > 0) return false;
    for (auto at = source.find(name); at != std::string::npos; at = source.find(name, at + 1)) {
      const auto joins = [&](std::size_t i) {
        return i < source.size() && is_identifier(std::string{'_', source[i]});
      };
      if (!joins(at - 1) && !joins(at + name.size())) return true;
    }
    return false;
  });
}

std::shared_ptr<const Kernel> safe_without_compiler(Kernel kernel) {
  Manifest& manifest = kernel.manifest;
  const bool grouped = may_use_groups(kernel.source);
  const bool group_given = std::ranges::all_of(manifest.stages, [&](const Stage& stage) {
    return !stage.local.empty() ||
           (manifest.takes_searched_local(stage) && manifest.reference.local);
  });
  const bool group_free = manifest.needs_local && !may_contain(kernel.source, {"reqd_work_group"});
  if (may_contain(kernel.source, {"#include"}) || may_take_a_size(kernel) ||
      (grouped && !group_given && !group_free))
    return nullptr;
  manifest.groups.stages.assign(manifest.stages.size(), grouped);
  for (Param& param : manifest.params)
    param.compiled = may_contain(kernel.source, {param.name, "##"});
  return std::make_shared<const Kernel>(std::move(kernel));
}

}  // namespace

Registration::Registration(const char* manifest, const char* folder)
    : document_(parse_json(manifest, "the manifest")),
      beside_(folder != nullptr ? folder_reader(fs::absolute(fs::path(".") / folder), kLargestData)
                                : FileReader()),
      package_(read_declared(Field(document_, "the manifest"), beside_)),
      fallback_(safe_without_compiler(package_.kernel)) {}

bool Registration::describes(const Kernel& kernel) const {
  const Kernel& declared = package_.kernel;
  if (kernel.version == declared.version) return true;
  if (kernel.provenance.version != declared.version) return false;
  if (kernel.source_hash == declared.source_hash) return true;
  const Field root(document_, "the manifest");
  const auto source = open_source(kernel.provenance,
                                  {declared.source, fs::path(declared.source_name).parent_path(),
                                   BuildOptions::parse(root.text_or("options", "")).include_folders,
                                   package_reader(root, beside_)});
  return source && program_hash(*source, declared.manifest.options) == kernel.source_hash;
}

Response Registration::send(ResultPoller& poller) const {
  const Field root(document_, "the manifest");
  const FileReader read = package_reader(root, beside_);
  Json body = inline_manifest(package_.kernel, package_.data);
  if (root.find("options")) body["options"] = document_["options"];
  Request request{.method = "PUT", .path = "/kernels/" + name()};
  if (may_include(package_.kernel.source)) request.query.emplace("ask_for_files", "true");
  std::string sent = package_.kernel.source;
  for (int round = 0;; ++round) {
    request.body = dump_json(body);
    Response response = poller.send_now(request);
    if (response.status != kFilesWanted || round == kMostRounds) return response;
    const Json problem = parse_json(response.body, "the daemon's reply");
    const auto wanted = Field(problem, "the daemon's reply").find("wanted_files");
    if (!wanted) return response;
    for (const Field& file : wanted->items()) {
      // The daemon gets no file that the source does not name.
      const fs::path path = file.text();
      const bool named = sent.find(path.filename().string() + '"') != std::string::npos ||
                         sent.find(path.filename().string() + '>') != std::string::npos;
      const auto text = named ? read(path) : std::nullopt;
      body["files"][file.text()] = text ? Json(clean_source(*text, path)) : Json();
      sent += text.value_or("");
    }
  }
}

}  // namespace ndtune::client
