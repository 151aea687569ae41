#include "tuner/model/source.h"

#include <algorithm>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/base/json.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

/// Splits at spaces outside double quotes.
std::vector<std::string> words_of(std::string_view options) {
  std::vector<std::string> words(1);
  bool quoted = false;
  for (const char c : options) {
    quoted = quoted != (c == '"');
    if (quoted || static_cast<unsigned char>(c) > ' ') {
      words.back() += c;
    } else if (!words.back().empty() && words.back() != "-D" && words.back() != "-U" &&
               words.back() != "-I") {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

}  // namespace

FileReader folder_reader(const fs::path& folder, std::size_t limit) {
  return [=](const fs::path& name) -> std::optional<std::string> {
    std::error_code ignored;
    if (!fs::is_regular_file(folder / name, ignored)) return std::nullopt;
    return read_file(folder / name, limit);
  };
}

BuildOptions BuildOptions::parse(std::string_view options) {
  BuildOptions result;
  for (std::string& word : words_of(options)) {
    if (word.starts_with("-I")) {
      std::erase(word, '"');
      result.include_folders.emplace_back(word.substr(2));
      continue;
    }
    // Drivers differ on quotes, so a space inside them could start another option.
    if (std::ranges::any_of(word, [](unsigned char c) { return c <= ' '; })) {
      fail("the option {} holds a space; write the value without one", quote(word));
    }
    const bool macro = word.size() > 2 && (word.starts_with("-D") || word.starts_with("-U"));
    if (!macro && !word.starts_with("-cl-") && word != "-w" && word != "-Werror" && word != "-g") {
      fail("the option {} is not allowed; use -D, -U, -I, -w, -Werror, -g or -cl-*", quote(word));
    }
    result.compiler += (result.compiler.empty() ? "" : " ") + word;
  }
  return result;
}

std::string clean_source(std::string_view text, const fs::path& name) {
  if (text.size() > kLargestSource) {
    fail(Fault::too_large, "{} is over {} MiB", name.string(), kLargestSource >> 20);
  }
  if (text.find('\0') != std::string_view::npos) {
    fail("{} is UTF-16 or binary; save it as UTF-8", name.string());
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string result;
  result.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") result += text[i] == '\r' ? '\n' : text[i];
  }
  result.erase(result.find_last_not_of(" \t\n\x1a") + 1);
  return Json::parse(dump_json(result + '\n')).get<std::string>();
}

std::optional<std::string> read_header(const FileReader& read, const fs::path& path, bool for_app) {
  // After a symbolic link, `..` leads elsewhere than it seems to.
  const bool climbs = std::ranges::find(path, "..") != path.end();
  auto text = climbs ? read(path) : std::nullopt;
  if (!text && (!climbs || !for_app)) text = read(path.lexically_normal());
  return text ? std::optional(clean_source(*text, path)) : std::nullopt;
}

bool may_contain(std::string_view source, std::initializer_list<std::string_view> words) {
  // A line splice can stand inside any word.
  std::string joined(source);
  std::erase_if(joined,
                [](unsigned char c) { return c <= ' ' || c == '\\' || c == '?' || c == '/'; });
  return std::ranges::any_of(
      words, [&](std::string_view word) { return joined.find(word) != std::string::npos; });
}

void require_repeatable(std::string_view source, const BuildOptions& options) {
  for (const char* word : {"__has_include", "__DATE__", "__TIME__", "__TIMESTAMP__"}) {
    if (source.find(word) != std::string_view::npos ||
        options.compiler.find(word) != std::string::npos)
      fail("its source uses {}, so a copy of it may differ", word);
  }
  for (const fs::path& folder : options.include_folders) {
    if (folder.string().find_first_of("'\\") != std::string::npos &&
        source.find("#line") != std::string_view::npos)
      fail("drivers differ on the quotes and backslashes in its -I folders");
  }
}

std::string program_hash(std::string_view source, std::string_view compiler_options) {
  return sha256(fmt::format("{}\n{}", compiler_options, source));
}

}  // namespace ndtune
