#include "client/own_source.h"

#include <algorithm>

#include "tuner/base/error.h"

namespace {

/// The name that an option defines, if it does.
std::string_view macro_in(std::string_view option) {
  return option.starts_with("-D") ? option.substr(2, option.find('=') - 2) : "";
}

}  // namespace

ndtune_source::ndtune_source(const char* own_text, const char* own_options)
    : text(own_text != nullptr ? own_text : ""),
      options(own_options != nullptr ? own_options : "") {
  try {
    parsed = ndtune::BuildOptions::parse(options);
    std::string clean = ndtune::clean_source(text, "the app's source");
    if (ndtune::may_include(clean)) folder_ = std::filesystem::current_path();
    clean_ = std::move(clean);
  } catch (const std::runtime_error&) {
    // Nothing like it was ever tuned.
  }
}

bool ndtune_source::stands_for(const ndtune_source& other) const {
  if (text != other.text || options != other.options || folder_ != other.folder_) return false;
  const ndtune::FileReader read = ndtune::folder_reader(folder_, ndtune::kLargestSource);
  const std::scoped_lock lock(files_->mutex);
  try {
    return std::ranges::all_of(files_->texts,
                               [&](const auto& file) { return read(file.first) == file.second; });
  } catch (const ndtune::InputError&) {
    return false;
  }
}

std::optional<std::string> ndtune_source::read_once(const std::filesystem::path& path) const {
  const std::scoped_lock lock(files_->mutex);
  if (const auto known = files_->texts.find(path); known != files_->texts.end())
    return known->second;
  return files_->texts[path] = ndtune::folder_reader(folder_, ndtune::kLargestSource)(path);
}

std::vector<std::int64_t> ndtune_source::params(const ndtune::Manifest& manifest) const {
  std::vector<std::int64_t> values = manifest.reference.params;
  for (const std::string_view word : ndtune::split(parsed.compiler, ' ')) {
    const auto param = std::ranges::find(manifest.params, macro_in(word), &ndtune::Param::name);
    if (param == manifest.params.end()) continue;
    values[static_cast<std::size_t>(param - manifest.params.begin())] =
        ndtune::parse_integer(word.substr(word.find('=') + 1)).value_or(1);
  }
  return values;
}

std::optional<std::string> ndtune_source::source_of(const ndtune::Kernel& kernel) const {
  const ndtune::Manifest& manifest = kernel.manifest;
  std::vector<std::string_view> words = ndtune::split(parsed.compiler, ' ');
  std::erase_if(words, [&](std::string_view word) {
    const auto size = std::ranges::find(manifest.size_variables, macro_in(word));
    return std::ranges::count(manifest.params, macro_in(word), &ndtune::Param::name) > 0 ||
           (size != manifest.size_variables.end() &&
            manifest.is_macro(static_cast<std::size_t>(size - manifest.size_variables.begin())));
  });
  const auto was_tuned = [&](const std::string& source) {
    return ndtune::program_hash(source, fmt::format("{}", fmt::join(words, " "))) ==
           kernel.source_hash;
  };
  if (clean_.empty()) return std::nullopt;
  auto source =
      was_tuned(clean_)
          ? clean_
          : open_source(
                kernel.provenance,
                {clean_, "", parsed.include_folders,
                 [this](const std::filesystem::path& path) { return read_once(path); }, true});
  if (!source || !was_tuned(*source)) return std::nullopt;
  try {
    require_repeatable(*source, parsed);
  } catch (const ndtune::InputError&) {
    return std::nullopt;
  }
  return source;
}
