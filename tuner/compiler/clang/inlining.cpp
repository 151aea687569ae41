// Makes a source self-contained. Clang's own -frewrite-includes would keep only the includes of one
// branch of each `#if`, and a kernel is built with many params on many devices.

#include <fmt/format.h>

#include <algorithm>

#include "tuner/base/bytes.h"
#include "tuner/compiler/clang/directives.h"
#include "tuner/compiler/clang/front_end.h"
#include "tuner/compiler/clang/header_search.h"

namespace ndtune::compiler {
namespace {

/// Whether the text is empty when it includes itself: it has `#pragma once`, or lies within one
/// conditional whose macro it defines at once.
bool has_include_guard(const std::string& text) {
  std::string guard;
  bool once = false;
  int depth = 0;
  for_each_line(text, [&, number = 0](const RawLine& line) mutable {
    const std::string directive = line.directive();
    once = once || (directive == "pragma" && line.word(2) == "once");
    if (++number == 1) {
      guard = directive == "ifndef" ? line.word(2) : "";
    } else if (depth == 0 || (depth == 1 && directive.starts_with("el")) ||
               (number == 2 && (directive != "define" || line.word(2) != guard))) {
      guard.clear();
    }
    depth += directive.starts_with("if") ? 1 : directive == "endif" ? -1 : 0;
  });
  return once || !guard.empty();
}

class Inliner {
 public:
  Inliner(const InlineRequest& request, const FileReader& read)
      : request_(request), folders_(request.folders, read), working_folder_({"."}, read) {}

  Inlined run() {
    append_file({request_.name, request_.text}, std::string(kMainFile), Include::kFromMain);
    return std::move(inlined_);
  }

 private:
  static constexpr std::size_t kDeepest = 32;
  static constexpr std::size_t kMostIncludes = 1000;

  void append(std::string_view text) {
    if (inlined_.source.size() + text.size() > kLargestSource) {
      fail(Fault::too_large, "the source, with its includes, is over {} MiB", kLargestSource >> 20);
    }
    inlined_.source += text;
  }

  /// `number` is the file's place among the includes.
  void append_file(const Header& file, const std::string& label, std::int64_t number) {
    open_.push_back(file.path.lexically_normal());
    const std::string_view text = file.text;
    std::size_t copied = 0;
    std::ptrdiff_t line_number = 1;
    bool once = false;
    for_each_line(file.text, [&](const RawLine& line) {
      const std::string directive = line.directive();
      const bool includes = directive == "include" || directive == "include_next" ||
                            directive == "import" || directive == "embed";
      const bool pragma_once =
          !once && directive == "pragma" && line.tokens.size() == 3 && line.word(2) == "once";
      if (!includes && !pragma_once) return;

      append(text.substr(copied, line.tokens.front().begin - copied));
      const std::string_view passed = text.substr(copied, line.tokens.back().end - copied);
      line_number += std::ranges::count(passed, '\n');
      copied += passed.size();
      if (pragma_once) {
        once = true;
        append(fmt::format("#ifndef NDTUNE_{0}\n#define NDTUNE_{0}\n", sha256(text).substr(0, 16)));
      } else {
        const std::size_t operand = line.tokens[1].end;
        append_include(directive, trim(text.substr(operand, copied - operand)), file, number);
      }
      // The rest of the directive's line follows, so this numbers the line after it.
      append(fmt::format("#line {} \"{}\"", line_number + 1, label));
    });
    append(text.substr(copied));
    if (once) append("#endif\n");
    open_.pop_back();
  }

  std::optional<Header> find(const Include& include, bool next, const Header& includer) {
    // An app's main source lies wherever the driver puts it.
    const bool beside = include.quoted && !next && (!request_.for_app || open_.size() > 1);
    std::optional<Header> found =
        folders_.find(include.name, beside ? &includer : nullptr, next ? includer.next_folder : 0);
    if (!request_.for_app) return found || next ? found : folders_.find(include.name, &includer, 0);
    if (found && beside && found->path == includer.path.parent_path() / include.name) return found;
    // Drivers look in the working folder before the -I folders, after them or not at all.
    std::optional<Header> near = working_folder_.find(include.name, nullptr, 0);
    if (near && found && near->text != found->text) {
      fail("drivers differ on whether it includes {} or {}", quote(include.name),
           quote(found->path.string()));
    }
    return found ? found : near;
  }

  void append_include(std::string_view directive, std::string_view operand, const Header& includer,
                      std::int64_t includer_number) {
    if (inlined_.includes.size() == kMostIncludes || open_.size() > kDeepest) {
      fail(Fault::too_large, "more than {} includes, or {} deep", kMostIncludes, kDeepest);
    }
    const bool named = operand.size() > 2 && (operand[0] == '"' || operand[0] == '<');
    Include include{.name = std::string(named ? operand.substr(1, operand.size() - 2) : operand),
                    .quoted = named && operand[0] == '"',
                    .includer = includer_number};
    std::string label = include.name;
    std::erase_if(label, [](char c) {
      return std::string_view("\"\\\n?").find(c) != std::string_view::npos;
    });

    const auto file = named && (directive == "include" || !request_.for_app)
                          ? find(include, directive == "include_next", includer)
                          : std::nullopt;
    if (file) include.hash = sha256(file->text);
    inlined_.includes.push_back(std::move(include));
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
    append_file(*file, label, std::ssize(inlined_.includes) - 1);
  }

  const InlineRequest& request_;
  HeaderSearch folders_;
  HeaderSearch working_folder_;
  std::vector<std::filesystem::path> open_;
  Inlined inlined_;
};

}  // namespace

Inlined inline_files(const InlineRequest& request, const FileReader& read) {
  return Inliner(request, read).run();
}

}  // namespace ndtune::compiler
