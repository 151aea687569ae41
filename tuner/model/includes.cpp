#include "tuner/model/includes.h"

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/base/seal.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

struct Found {
  fs::path path;
  std::string text;
};

/// The file that every driver would take: the first along the search path, unless the working
/// folder has another of that name. Throws InputError in that case.
std::optional<Found> find_again(const Include& include, const Found* includer,
                                const SourceFiles& files) {
  const auto in = [&](const fs::path& folder) {
    auto text = read_header(files.read, folder / include.name, files.for_app);
    return text ? std::optional(Found{folder / include.name, std::move(*text)}) : std::nullopt;
  };
  const fs::path beside = includer != nullptr ? includer->path.parent_path() : files.main_folder;
  std::optional<Found> found;
  if (include.quoted && (includer != nullptr || !files.for_app)) found = in(beside);
  if (found) return found;
  for (const fs::path& folder : files.include_folders) {
    if (!found) found = in(folder);
    // `#include_next` passes over its own file.
    if (found && includer != nullptr && found->path == includer->path &&
        sha256(found->text) != include.hash)
      found.reset();
  }
  std::optional<Found> last = in(files.for_app ? files.main_folder : beside);
  if (files.for_app && found && last && found->text != last->text) fail("drivers differ");
  return found ? found : last;
}

}  // namespace

Json write_provenance(const Provenance& provenance) {
  return {{"version", provenance.version},
          {"includes", provenance.includes},
          {"source", provenance.source}};
}

Provenance read_provenance(const Field& field) {
  return {field.text_or("version", ""), field.text_or("includes", ""), field.text_or("source", "")};
}

void seal_source(const std::string& main_text, const std::vector<Include>& includes,
                 const std::map<std::string, std::string>& texts, const std::string& source,
                 Provenance& provenance) {
  Json list = Json::array();
  std::string secret = main_text;
  for (Include include : includes) {
    list.push_back(include.fields());
    if (!include.hash.empty()) secret += texts.at(include.hash);
  }
  provenance.includes = seal(dump_json(list), main_text);
  provenance.source = seal(source, secret);
}

std::optional<std::string> open_source(const Provenance& provenance, const SourceFiles& files) try {
  const auto list = unseal(provenance.includes, files.main_text);
  if (!list) return std::nullopt;
  std::vector<Found> opened;
  std::string secret = files.main_text;
  for (const Json& item : Json::parse(*list)) {
    const Include include{item.at(0), item.at(1), item.at(2), item.at(3)};
    const bool nested = include.includer >= 0 && include.includer < std::ssize(opened);
    const auto found = find_again(
        include, nested ? &opened[static_cast<std::size_t>(include.includer)] : nullptr, files);
    if ((found ? sha256(found->text) : "") != include.hash) return std::nullopt;
    secret += opened.emplace_back(found.value_or(Found{})).text;
  }
  return unseal(provenance.source, secret);
} catch (const InputError&) {
  return std::nullopt;
} catch (const Json::exception&) {
  return std::nullopt;
}

}  // namespace ndtune
