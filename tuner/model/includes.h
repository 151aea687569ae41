#pragma once

// How an app, which has no compiler, finds out that its files make up a kernel's source.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "tuner/base/json.h"
#include "tuner/model/source.h"

namespace ndtune {

/// One `#include` that the compiler replaced.
struct Include {
  static constexpr std::int64_t kFromMain = -1;

  std::string name;
  bool quoted = false;
  std::int64_t includer = kFromMain;  ///< the number of the include that brought its file
  std::string hash = {};              ///< of the file's clean text; empty if it was not found

  auto fields() { return std::tie(name, quoted, includer, hash); }
};

/// What a kernel was made from. It may be public, since only those files open it. A part is empty
/// where it would tell nothing new.
struct Provenance {
  std::string version;   ///< that the manifest and its main file have before the compiler sees them
  std::string includes;  ///< sealed with the main file's text
  std::string source;    ///< self-contained, and sealed with the text of every file

  bool operator==(const Provenance&) const = default;
};

Json write_provenance(const Provenance& provenance);
Provenance read_provenance(const Field& field);

/// Fills in `includes` and `source`. `texts` has the clean text of each included file, by its hash.
void seal_source(const std::string& main_text, const std::vector<Include>& includes,
                 const std::map<std::string, std::string>& texts, const std::string& source,
                 Provenance& provenance);

/// Where someone's files are.
struct SourceFiles {
  std::string main_text;              ///< clean
  std::filesystem::path main_folder;  ///< for an app, its working folder
  std::vector<std::filesystem::path> include_folders;
  FileReader read;
  bool for_app = false;
};

/// The self-contained source, if each include leads to the text that it led to before.
std::optional<std::string> open_source(const Provenance& provenance, const SourceFiles& files);

}  // namespace ndtune
