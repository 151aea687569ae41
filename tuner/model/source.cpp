#include "tuner/model/source.h"

#include <algorithm>

#include "tuner/base/bytes.h"
#include "tuner/base/error.h"
#include "tuner/base/json.h"
#include "tuner/model/tokens.h"

namespace ndtune {
namespace {

namespace fs = std::filesystem;

/// Bytes that are not UTF-8, as in a Latin-1 comment, become U+FFFD so that source can travel in
/// JSON.
std::string clean_text(std::string_view text, const fs::path& name) {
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

/// Whether the text is empty when it includes itself: it has `#pragma once`, or lies within one
/// conditional whose macro it defines at once.
bool has_include_guard(std::string_view text) {
  const std::vector<Token> tokens = tokenize(text);
  const auto word = [&](std::size_t i) { return i < tokens.size() ? tokens[i].text : ""; };
  bool guarded = false;
  int depth = 0;
  for (std::size_t i = 0, end = 0; i < tokens.size(); i = end) {
    end = end_of_line(tokens, i);
    const std::string directive = word(i) == "#" ? word(i + 1) : "";
    if (directive == "pragma" && word(i + 2) == "once") return true;
    if (i == 0) {
      guarded = directive == "ifndef" && word(end + 1) == "define" && word(end + 2) == word(2);
    } else if (depth == 0 || (depth == 1 && directive.starts_with("el"))) {
      guarded = false;
    }
    depth += directive.starts_with("if") ? 1 : directive == "endif" ? -1 : 0;
  }
  return guarded;
}

class Inliner {
 public:
  /// With `for_app`, the text must be the one that any driver would read.
  Inliner(const BuildOptions& options, const FileReader& read, bool for_app)
      : folders_(options.include_folders), read_(read), for_app_(for_app) {}

  std::string run(std::string_view text, const fs::path& name) {
    if (text.size() > kLargestSource) {
      fail(Fault::too_large, "{} is over {} MiB", name.string(), kLargestSource >> 20);
    }
    append_file({name, clean_text(text, name)}, std::string(kMainFile));
    return std::move(output_);
  }

 private:
  struct File {
    fs::path path;
    std::string text;
    std::size_t next_folder = 0;  ///< where its `#include_next` starts to look
  };

  static constexpr std::size_t kDeepest = 32;
  static constexpr int kMostIncludes = 1000;

  void append(std::string_view text) {
    if (output_.size() + text.size() > kLargestSource) {
      fail(Fault::too_large, "the source, with its includes, is over {} MiB", kLargestSource >> 20);
    }
    output_ += text;
  }

  void append_file(const File& file, const std::string& label) {
    open_.push_back(file.path.lexically_normal());
    const std::string_view text = file.text;
    const std::vector<Token> tokens = tokenize(text);
    std::size_t copied = 0;
    std::ptrdiff_t line = 1;
    bool once = false;
    for (std::size_t i = 0, end = 0; i < tokens.size(); i = end) {
      end = end_of_line(tokens, i);
      if (tokens[i].text != "#" || end - i < 2) continue;
      const std::string& directive = tokens[i + 1].text;
      const bool includes = directive == "include" || directive == "include_next" ||
                            directive == "import" || directive == "embed";
      const bool pragma_once =
          !once && directive == "pragma" && end - i == 3 && tokens[i + 2].text == "once";
      if (!includes && !pragma_once) continue;

      append(text.substr(copied, tokens[i].begin - copied));
      const std::string_view passed = text.substr(copied, tokens[end - 1].end - copied);
      line += std::ranges::count(passed, '\n');
      copied += passed.size();
      if (pragma_once) {
        once = true;
        append(fmt::format("#ifndef NDTUNE_{0}\n#define NDTUNE_{0}\n", sha256(text).substr(0, 16)));
      } else {
        const std::size_t operand = tokens[i + 1].end;
        append_include(directive, trim(text.substr(operand, copied - operand)), file);
      }
      // The rest of the directive's line follows, so this numbers the line after it.
      append(fmt::format("#line {} \"{}\"", line + 1, label));
    }
    append(text.substr(copied));
    if (once) append("#endif\n");
    open_.pop_back();
  }

  [[nodiscard]] std::optional<File> open(const fs::path& path, std::size_t next_folder) const {
    // After a symbolic link, `..` leads elsewhere than it seems to.
    const bool climbs = std::ranges::find(path, "..") != path.end();
    auto text = climbs ? read_(path) : std::nullopt;
    if (text) return File{path, clean_text(*text, path), next_folder};
    const fs::path normal = path.lexically_normal();
    if (!climbs || !for_app_) text = read_(normal);
    return text ? std::optional(File{normal, clean_text(*text, normal), next_folder})
                : std::nullopt;
  }

  /// Looks where a compiler does: beside the includer for a name in quotes, then in the -I folders.
  [[nodiscard]] std::optional<File> find(const std::string& name, bool quoted, bool next,
                                         const File& includer) const {
    const fs::path beside = includer.path.parent_path() / name;
    // An app's main source lies wherever the driver puts it.
    if (quoted && !next && (!for_app_ || open_.size() > 1)) {
      if (auto file = open(beside, includer.next_folder)) return file;
    }
    std::optional<File> found;
    for (std::size_t i = next ? includer.next_folder : 0; !found && i < folders_.size(); ++i) {
      if (for_app_ && folders_[i].string().find_first_of("'\\") != std::string::npos)
        fail("drivers differ on the quotes and backslashes in its -I folders");
      found = open(folders_[i] / name, i + 1);
    }
    if (!for_app_) return found || next ? found : open(beside, includer.next_folder);
    // Drivers look in the working folder before the -I folders, after them or not at all.
    std::optional<File> near = open(name, 0);
    std::error_code ignored;
    if (near && found && !fs::equivalent(near->path, found->path, ignored)) {
      fail("drivers differ on whether it includes {} or {}", quote(near->path.string()),
           quote(found->path.string()));
    }
    return found ? found : near;
  }

  void append_include(std::string_view directive, std::string_view operand, const File& includer) {
    if (++includes_ > kMostIncludes || open_.size() > kDeepest) {
      fail(Fault::too_large, "more than {} includes, or {} deep", kMostIncludes, kDeepest);
    }
    const bool named = operand.size() > 2 && (operand[0] == '"' || operand[0] == '<');
    const std::string name(named ? operand.substr(1, operand.size() - 2) : operand);
    std::string label = name;
    std::erase_if(label, [](char c) {
      return std::string_view("\"\\\n?").find(c) != std::string_view::npos;
    });

    const auto file = named && (directive == "include" || !for_app_)
                          ? find(name, operand[0] == '"', directive == "include_next", includer)
                          : std::nullopt;
    if (!file) {
      append(fmt::format("#error \"cannot find the include {}: {}\"\n", label,
                         named
                             ? "put it beside the source, in a -I folder or in the manifest's files"
                             : "write its name in quotes, not as a macro"));
      return;
    }
    const auto entered = std::ranges::count(open_, file->path.lexically_normal());
    if (entered > 0 && has_include_guard(file->text)) return;
    if (entered > 1) {
      append(fmt::format("#error \"{} includes itself more than once\"\n", label));
      return;
    }
    append(fmt::format("#line 1 \"{}\"\n", label));
    append_file(*file, label);
  }

  const std::vector<fs::path>& folders_;
  const FileReader& read_;
  bool for_app_;
  std::vector<fs::path> open_;
  std::string output_;
  int includes_ = 0;
};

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

std::string inline_includes(std::string_view text, const fs::path& name,
                            const BuildOptions& options, const FileReader& read) {
  return Inliner(options, read, false).run(text, name);
}

std::string inline_app_includes(std::string_view text, const BuildOptions& options) {
  std::string source =
      Inliner(options, folder_reader(".", kLargestSource), true).run(text, "the app's source");
  for (const Token& token : tokenize(source + options.compiler)) {
    // In a copy that is built at another time and place, these mean something else.
    if (token.text.starts_with("__has_include") || token.text == "__DATE__" ||
        token.text == "__TIME__" || token.text == "__TIMESTAMP__") {
      fail("its source uses {}, so a copy of it may differ", token.text);
    }
  }
  return source;
}

std::string program_hash(std::string_view source, std::string_view compiler_options) {
  return sha256(fmt::format("{}\n{}", compiler_options, source));
}

}  // namespace ndtune
