#include "client/own_source.h"

#include <algorithm>

#include "tuner/spec/error.h"

ndtune_source::ndtune_source(const char* own_text, const char* own_options)
    : text(own_text != nullptr ? own_text : ""),
      options(own_options != nullptr ? own_options : "") {
  try {
    parsed = ndtune::BuildOptions::parse(options);
    // Drivers look for includes from the working folder.
    self_contained = ndtune::inline_includes(text, "the app's source", parsed,
                                             ndtune::folder_reader(".", ndtune::kLargestSource));
  } catch (const ndtune::InputError&) {
    // Nothing like it was ever tuned.
  }
}

bool ndtune_source::matches(const ndtune::Kernel& kernel) const {
  std::vector<std::string_view> words = ndtune::split(parsed.compiler, ' ');
  std::erase_if(words, [&](std::string_view word) {
    return word.starts_with("-D") &&
           std::ranges::any_of(kernel.manifest.params, [&](const ndtune::Param& param) {
             return word.substr(2, word.find('=') - 2) == param.name;
           });
  });
  return !self_contained.empty() &&
         ndtune::program_hash(self_contained, fmt::format("{}", fmt::join(words, " "))) ==
             kernel.source_hash;
}
