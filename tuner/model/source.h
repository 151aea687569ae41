#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ndtune {

inline constexpr std::size_t kLargestSource = std::size_t{4} << 20;

/// What the `#line` directives of a self-contained source call its main file.
inline constexpr std::string_view kMainFile = "<source>";

/// Gives the contents of a file named relative to a manifest, or nothing if there is none.
using FileReader = std::function<std::optional<std::string>(const std::filesystem::path&)>;

/// Reads files of at most `limit` bytes relative to `folder`.
FileReader folder_reader(const std::filesystem::path& folder, std::size_t limit);

/// A manifest's `options`, taken apart.
struct BuildOptions {
  std::string compiler;  ///< what the driver gets
  std::vector<std::filesystem::path> include_folders;

  /// Throws InputError for anything but -D, -U, -I, -w, -Werror, -g and -cl-*: other options can
  /// make a compiler read, write or load files.
  static BuildOptions parse(std::string_view options);
};

/// Makes source self-contained: UTF-8 with LF line ends, and with each `#include` replaced by the
/// file's text, keeping line numbers. One that `read` cannot find becomes an `#error`, so it is
/// harmless in an inactive branch and no compiler opens a file on the source's behalf.
/// `"x"` is looked for beside its includer and then in the -I folders, and `<x>` the other way
/// round. Throws InputError.
std::string inline_includes(std::string_view text, const std::filesystem::path& name,
                            const BuildOptions& options, const FileReader& read);

/// The same for source that an app hands to its driver, with paths from the working folder. Throws
/// InputError where the driver might read other text.
std::string inline_app_includes(std::string_view text, const BuildOptions& options);

/// Identifies a self-contained source together with its compiler options.
std::string program_hash(std::string_view source, std::string_view compiler_options);

}  // namespace ndtune
