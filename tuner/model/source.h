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

/// A file's text as UTF-8 with LF line ends. Bytes that are not UTF-8, as in a Latin-1 comment,
/// become U+FFFD so that source can travel in JSON. Throws InputError.
std::string clean_source(std::string_view text, const std::filesystem::path& name);

/// The clean text of an included file. With `for_app`, the path means what it does to a driver.
std::optional<std::string> read_header(const FileReader& read, const std::filesystem::path& path,
                                       bool for_app);

/// For those who have no compiler: false only if none of the words is spelled anywhere.
bool may_contain(std::string_view source, std::initializer_list<std::string_view> words);
/// False only if the text is self-contained as it is.
inline bool may_include(std::string_view text) {
  return may_contain(text, {"include", "import", "embed", "once"});
}
/// False only if no kernel of this self-contained source can depend on its group.
inline bool may_use_groups(std::string_view source) {
  return may_contain(source, {"barrier", "local", "_group", "asm", "##"});
}

/// Throws InputError if an app's self-contained source could mean something else when it is built
/// at another time and place.
void require_repeatable(std::string_view source, const BuildOptions& options);

/// Identifies a self-contained source together with its compiler options.
std::string program_hash(std::string_view source, std::string_view compiler_options);

}  // namespace ndtune
