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
    self_contained = ndtune::inline_app_includes(text, parsed);
  } catch (const ndtune::InputError&) {
    // Nothing like it was ever tuned.
  }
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

bool ndtune_source::matches(const ndtune::Kernel& kernel) const {
  const ndtune::Manifest& manifest = kernel.manifest;
  std::vector<std::string_view> words = ndtune::split(parsed.compiler, ' ');
  std::erase_if(words, [&](std::string_view word) {
    const auto size = std::ranges::find(manifest.size_variables, macro_in(word));
    return std::ranges::count(manifest.params, macro_in(word), &ndtune::Param::name) > 0 ||
           (size != manifest.size_variables.end() &&
            manifest.is_macro(static_cast<std::size_t>(size - manifest.size_variables.begin())));
  });
  return !self_contained.empty() &&
         ndtune::program_hash(self_contained, fmt::format("{}", fmt::join(words, " "))) ==
             kernel.source_hash;
}
