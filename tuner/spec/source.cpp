#include "tuner/spec/source.h"

#include <algorithm>

#include "tuner/spec/bytes.h"
#include "tuner/spec/error.h"
#include "tuner/spec/json.h"
#include "tuner/spec/tokens.h"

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

class Inliner {
 public:
  Inliner(const BuildOptions& options, const FileReader& read) : options_(options), read_(read) {}

  std::string run(std::string_view text, const fs::path& name) {
    append_file(clean_text(text, name), name.lexically_normal(), std::string(kMainFile));
    return std::move(output_);
  }

 private:
  static constexpr std::size_t kDeepest = 32;
  static constexpr int kMostIncludes = 1000;

  void append(std::string_view text) {
    if (output_.size() + text.size() > kLargestSource) {
      fail(Fault::too_large, "the source, with its includes, is over {} MiB", kLargestSource >> 20);
    }
    output_ += text;
  }

  void append_file(std::string_view text, const fs::path& path, const std::string& label) {
    open_.push_back(path);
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
        append_include(trim(text.substr(operand, copied - operand)), path);
      }
      // The rest of the directive's line follows, so this numbers the line after it.
      append(fmt::format("#line {} \"{}\"", line + 1, label));
    }
    append(text.substr(copied));
    if (once) append("#endif\n");
    open_.pop_back();
  }

  void append_include(std::string_view operand, const fs::path& includer) {
    if (++includes_ > kMostIncludes || open_.size() > kDeepest) {
      fail(Fault::too_large, "more than {} includes, or {} deep", kMostIncludes, kDeepest);
    }
    const bool named = operand.size() > 2 && (operand[0] == '"' || operand[0] == '<');
    const std::string name(named ? operand.substr(1, operand.size() - 2) : operand);
    std::string label = name;
    std::erase_if(label, [](char c) {
      return std::string_view("\"\\\n?").find(c) != std::string_view::npos;
    });

    std::vector<fs::path> folders{includer.parent_path()};
    folders.insert(folders.end(), options_.include_folders.begin(), options_.include_folders.end());
    for (const fs::path& folder : folders) {
      const fs::path path = (folder / name).lexically_normal();
      // A file that includes itself again can only compile if a guard empties it.
      if (std::ranges::find(open_, path) != open_.end()) return;
      if (const auto text = named ? read_(path) : std::nullopt) {
        append(fmt::format("#line 1 \"{}\"\n", label));
        append_file(clean_text(*text, path), path, label);
        return;
      }
    }
    append(fmt::format("#error \"cannot find the include {}: {}\"\n", label,
                       named ? "put it beside the source, in a -I folder or in the manifest's files"
                             : "write its name in quotes, not as a macro"));
  }

  const BuildOptions& options_;
  const FileReader& read_;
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
  if (text.size() > kLargestSource) {
    fail(Fault::too_large, "{} is over {} MiB", name.string(), kLargestSource >> 20);
  }
  return Inliner(options, read).run(text, name);
}

std::string program_hash(std::string_view source, std::string_view compiler_options) {
  return sha256(fmt::format("{}\n{}", compiler_options, source));
}

}  // namespace ndtune
