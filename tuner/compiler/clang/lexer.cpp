// The two uses of Clang's lexing library that need no parse: raw tokens, and finding headers.

#include <clang/Basic/Diagnostic.h>
#include <clang/Basic/DiagnosticOptions.h>
#include <clang/Basic/FileManager.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Basic/Version.h>
#include <clang/Lex/HeaderSearch.h>
#include <clang/Lex/HeaderSearchOptions.h>
#include <clang/Lex/Lexer.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <map>

#include "tuner/compiler/clang/directives.h"
#include "tuner/compiler/clang/header_search.h"

namespace ndtune::compiler {
namespace {

namespace vfs = llvm::vfs;

/// Drivers compile OpenCL C as C99, with its trigraphs and digraphs.
clang::LangOptions raw_language() {
  clang::LangOptions language;
  language.C99 = language.LineComment = language.Digraphs = language.Trigraphs = 1;
  return language;
}

RawToken::Kind kind_of(const clang::Token& token) {
  using Kind = RawToken::Kind;
  if (token.is(clang::tok::raw_identifier)) return Kind::identifier;
  if (token.is(clang::tok::string_literal)) return Kind::string;
  if (token.is(clang::tok::hash)) return Kind::hash;
  return token.is(clang::tok::hashhash) ? Kind::paste : Kind::other;
}

/// The search opens a file only to get its status.
class NamedFile final : public vfs::File {
 public:
  explicit NamedFile(vfs::Status status) : status_(std::move(status)) {}

  llvm::ErrorOr<vfs::Status> status() override { return status_; }
  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> getBuffer(const llvm::Twine& /*name*/,
                                                               std::int64_t /*size*/,
                                                               bool /*terminated*/,
                                                               bool /*changing*/) override {
    return std::make_error_code(std::errc::not_supported);
  }
  std::error_code close() override { return {}; }

 private:
  vfs::Status status_;
};

/// Has the files that a reader gives. Any other path is a folder, which is all that a search needs.
class ReaderFileSystem final : public vfs::ProxyFileSystem {
 public:
  explicit ReaderFileSystem(FileReader read)
      : ProxyFileSystem(llvm::makeIntrusiveRefCnt<vfs::InMemoryFileSystem>()),
        read_(std::move(read)) {}

  llvm::ErrorOr<vfs::Status> status(const llvm::Twine& path) override {
    namespace sys = llvm::sys::fs;
    const auto type =
        text_of(path.str()) ? sys::file_type::regular_file : sys::file_type::directory_file;
    return vfs::Status(path, vfs::getNextVirtualUniqueID(), {}, 0, 0, 0, type, sys::all_all);
  }

  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine& path) override {
    return std::make_unique<NamedFile>(*status(path));
  }

  const std::optional<std::string>& text_of(const std::string& path) {
    const auto [entry, fresh] = texts_.try_emplace(path);
    if (fresh) entry->second = read_(path);
    return entry->second;
  }

 private:
  FileReader read_;
  std::map<std::string, std::optional<std::string>> texts_;
};

}  // namespace

void for_each_line(const std::string& text, const std::function<void(const RawLine&)>& visit) {
  const clang::LangOptions language = raw_language();
  const char* start = text.c_str();
  clang::Lexer lexer({}, language, start, start, start + text.size());
  RawLine line;
  for (clang::Token token{};;) {
    lexer.LexFromRawLexer(token);
    const bool ended = token.is(clang::tok::eof);
    if ((ended || token.isAtStartOfLine()) && !line.tokens.empty()) {
      visit(line);
      line.tokens.clear();
    }
    if (ended) return;
    const auto end = static_cast<std::size_t>(lexer.getBufferLocation() - start);
    RawToken& raw = line.tokens.emplace_back(kind_of(token), "", end - token.getLength(), end);
    if (!token.needsCleaning()) raw.text = text.substr(raw.begin, token.getLength());
    for (std::size_t at = raw.begin; token.needsCleaning() && at < end;) {
#if CLANG_VERSION_MAJOR < 18
      unsigned size = 0;
      const char character = clang::Lexer::getCharAndSizeNoWarn(start + at, size, language);
#else
      const auto [character, size] = clang::Lexer::getCharAndSizeNoWarn(start + at, language);
#endif
      raw.text += character;
      at += size;
    }
  }
}

struct HeaderSearch::State {
  explicit State(FileReader read)
      : files(llvm::makeIntrusiveRefCnt<ReaderFileSystem>(std::move(read))) {}

  llvm::IntrusiveRefCntPtr<ReaderFileSystem> files;
  clang::LangOptions language = raw_language();
  clang::IgnoringDiagConsumer silence;
  clang::DiagnosticsEngine diagnostics{new clang::DiagnosticIDs, new clang::DiagnosticOptions,
                                       &silence, false};
  clang::FileManager manager{{}, files};
  clang::SourceManager sources{diagnostics, manager};
  clang::HeaderSearch search{std::make_shared<clang::HeaderSearchOptions>(), sources, diagnostics,
                             language, nullptr};
};

HeaderSearch::HeaderSearch(const std::vector<std::string>& folders, FileReader read)
    : state_(std::make_unique<State>(std::move(read))) {
  for (const std::string& folder : folders) {
    if (const auto found = state_->manager.getOptionalDirectoryRef(folder))
      state_->search.AddSearchPath({*found, clang::SrcMgr::C_User, false}, true);
  }
}

HeaderSearch::~HeaderSearch() = default;

std::optional<Header> HeaderSearch::find(const std::string& name, const Header* includer,
                                         std::size_t first_folder) {
  clang::HeaderSearch& search = state_->search;
  const auto first = std::next(std::as_const(search).search_dir_begin(),
                               std::min<std::ptrdiff_t>(static_cast<std::ptrdiff_t>(first_folder),
                                                        search.search_dir_size()));
  clang::ConstSearchDirIterator folder = nullptr;
#if CLANG_VERSION_MAJOR < 18
  std::vector<std::pair<const clang::FileEntry*, const clang::DirectoryEntry*>> includers;
#else
  std::vector<std::pair<clang::OptionalFileEntryRef, clang::DirectoryEntryRef>> includers;
#endif
  if (includer != nullptr) {
    const clang::FileEntryRef file = state_->manager.getVirtualFileRef(
        (includer->path.parent_path() / "<includer>").string(), 0, 0);
    search.getFileInfo(file);  // from Clang 19 on, the search expects an includer to be known
#if CLANG_VERSION_MAJOR < 18
    includers.emplace_back(file, &file.getDir().getDirEntry());
#else
    includers.emplace_back(file, file.getDir());
#endif
  }
  const auto file = search.LookupFile(name, {}, false, first, &folder, includers, nullptr, nullptr,
                                      nullptr, nullptr, nullptr, nullptr, /*SkipCache=*/true, false,
                                      /*OpenFile=*/false);
  if (!file) return std::nullopt;
  const std::string path = file->getName().str();
  const std::size_t next = folder                ? search.searchDirIdx(*folder) + 1
                           : includer != nullptr ? includer->next_folder
                                                 : 0;
  return Header{path, state_->files->text_of(path).value_or(""), next};
}

}  // namespace ndtune::compiler
