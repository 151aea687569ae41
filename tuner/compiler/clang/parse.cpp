// Runs Clang's preprocessor, parser and semantic analysis, on files that exist only in memory.

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/Basic/DiagnosticLex.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Lex/Preprocessor.h>
#include <fmt/format.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "embedded/opencl_headers.h"
#include "tuner/compiler/clang/front_end.h"
#include "tuner/compiler/clang/unit.h"

namespace ndtune::compiler {
namespace {

constexpr const char* kSourcePath = "/ndtune/source.cl";
constexpr const char* kDialectPath = "/ndtune/dialect.h";

/// Notes the first use of a macro that the device's compiler may answer otherwise, and that it
/// cannot be asked for: a test of the compiler's features, or a reserved name that `##` made.
class UnaskedMacros final : public clang::PPCallbacks {
 public:
  UnaskedMacros(const clang::SourceManager& sources, clang::SourceLocation& first)
      : sources_(sources), first_(first) {}

  void MacroExpands(const clang::Token& name, const clang::MacroDefinition& /*definition*/,
                    clang::SourceRange /*range*/, const clang::MacroArgs* /*arguments*/) override {
    note(sources_, name.getIdentifierInfo()->getName(), name.getLocation(), first_);
  }
  void Defined(const clang::Token& name, const clang::MacroDefinition& /*definition*/,
               clang::SourceRange /*range*/) override {
    note(sources_, name.getIdentifierInfo()->getName(), name.getLocation(), first_);
  }

  static void note(const clang::SourceManager& sources, std::string_view name,
                   clang::SourceLocation location, clang::SourceLocation& first) {
    const bool unasked =
        name.starts_with("__has_") || name.starts_with("__is_") ||
        (is_reserved(name) && sources.isWrittenInScratchSpace(sources.getSpellingLoc(location)));
    if (unasked && first.isInvalid() &&
        sources.isWrittenInMainFile(sources.getExpansionLoc(location)))
      first = location;
  }

 private:
  const clang::SourceManager& sources_;
  clang::SourceLocation& first_;
};

/// The source's own text goes in single quotes, as it does in Clang's other messages.
std::string describe_hash_error(std::string text) {
  if (text.starts_with("\"cannot find the include"))
    return text.substr(1, text.find(": ") - 1) + ", beside the source or in a -I folder";
  std::erase(text, '\'');
  return fmt::format("#error '{}'", text);
}

/// Keeps the first error, and the names that the source uses without declaring them.
class ErrorLog final : public clang::DiagnosticConsumer {
 public:
  explicit ErrorLog(Analysis& analysis) : analysis_(analysis) {}

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic& diagnostic) override {
    llvm::SmallString<128> message;
    diagnostic.FormatDiagnostic(message);
    const std::string name = message.str().split('\'').second.split('\'').first.str();
    if (diagnostic.getID() == clang::diag::warn_pp_undef_identifier) {
      analysis_.undefined_in_if.insert(name);
      UnaskedMacros::note(diagnostic.getSourceManager(), name, diagnostic.getLocation(),
                          unasked_macro);
    }
    if (level >= clang::DiagnosticsEngine::Error && analysis_.error.empty()) {
      analysis_.error = message.str();
      if (diagnostic.getID() == clang::diag::err_pp_hash_error)
        analysis_.error = describe_hash_error(analysis_.error);
      first = diagnostic.getLocation();
    }
    if (diagnostic.getID() == clang::diag::err_undeclared_var_use)
      analysis_.undeclared_values.insert(name);
    if (diagnostic.getID() == clang::diag::err_unknown_typename)
      analysis_.undeclared_types.insert(name);
  }

  clang::SourceLocation first;
  clang::SourceLocation unasked_macro;

 private:
  Analysis& analysis_;
};

/// What drivers define and Clang does not, and then the device's own answers.
std::string dialect_header(const Dialect& dialect) {
  std::string text =
      "#undef __SPIR__\n#undef __SPIR32__\n#undef __SPIR64__\n#define __IMAGE_SUPPORT__ 1\n"
      "#define __OPENCL_VERSION__ __OPENCL_C_VERSION__\n";
  for (const std::string& name : dialect.undefined) text += fmt::format("#undef {}\n", name);
  for (const auto& [name, value] : dialect.defined) {
    // Some drivers rename built-in functions with macros, to names that only they know.
    text += value == name || value.starts_with('_')
                ? fmt::format("#ifndef {0}\n#define {0} {0}\n#endif\n", name)
                : fmt::format("#undef {0}\n#define {0} {1}\n", name, value);
  }
  return text;
}

/// One way to read a source.
struct Attempt {
  std::string standard;
  bool all_builtins = false;  ///< Clang's long header has vendors' functions too, but takes 0.1 s
};

std::vector<std::string> arguments_for(const AnalysisRequest& request, const Attempt& attempt) {
  std::vector<std::string> arguments{"-triple",
                                     request.dialect.address_bits == 32 ? "spir" : "spir64",
                                     "-x",
                                     "cl",
                                     "-cl-std=" + attempt.standard,
                                     "-Wno-everything",
                                     "-Wundef",
                                     "-fno-spell-checking",
                                     "-ferror-limit",
                                     "1000",
                                     "-nostdsysteminc",
                                     "-nobuiltininc",
                                     "-isystem",
                                     "/clang",
                                     "-include",
                                     attempt.all_builtins ? "opencl-c.h" : "opencl-c-base.h",
                                     "-include",
                                     kDialectPath,
                                     kSourcePath};
  if (!attempt.all_builtins) arguments.emplace_back("-fdeclare-opencl-builtins");
  for (const std::string_view option : split(request.options, ' ')) {
    if (option.starts_with("-D") || option.starts_with("-U") || option == "-cl-fast-relaxed-math" ||
        option == "-cl-finite-math-only" || option == "-cl-single-precision-constant")
      arguments.emplace_back(option);
  }
  return arguments;
}

auto files_for(const AnalysisRequest& request) {
  using llvm::MemoryBuffer;
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  for (const auto& header : embedded::opencl_headers())
    files->addFile("/clang/" + std::string(header.name), 0,
                   MemoryBuffer::getMemBuffer(header.content));
  files->addFile(kDialectPath, 0, MemoryBuffer::getMemBufferCopy(dialect_header(request.dialect)));
  files->addFile(kSourcePath, 0, MemoryBuffer::getMemBuffer(request.source));
  return files;
}

/// Records the source's tokens as the parser gets them.
class TokenLog {
 public:
  TokenLog(clang::Preprocessor& preprocessor, const std::set<std::string>& symbolic)
      : preprocessor_(preprocessor),
        sources_(preprocessor.getSourceManager()),
        symbolic_(symbolic) {
    preprocessor.setTokenWatcher([this](const clang::Token& token) { add(token); });
  }

  std::vector<Token> tokens;

 private:
  void add(const clang::Token& token) {
    const clang::SourceLocation location = token.getLocation();
    const clang::CharSourceRange use = sources_.getExpansionRange(location);
    if (token.is(clang::tok::eof) || !sources_.isWrittenInMainFile(use.getBegin())) return;
    Token& added = tokens.emplace_back(Token{.location = location.getRawEncoding()});
    added.use_begin = sources_.getFileOffset(use.getBegin());
    added.use_end =
        sources_.getFileOffset(use.getEnd()) +
        clang::Lexer::MeasureTokenLength(use.getEnd(), sources_, preprocessor_.getLangOpts());
    if (token.isAnnotation()) return;
    const clang::SourceLocation spelling = sources_.getSpellingLoc(location);
    added.length = token.getLength();
    added.is_builtin = sources_.isInSystemHeader(spelling) && !is_option(spelling) &&
                       !sources_.isWrittenInScratchSpace(spelling);
    if (sources_.isWrittenInMainFile(spelling)) added.offset = sources_.getFileOffset(spelling);
    added.text = *texts_.insert(preprocessor_.getSpelling(token)).first;
    if (token.is(clang::tok::numeric_constant) && is_option(spelling)) name_param(added, spelling);
  }

  [[nodiscard]] bool is_option(clang::SourceLocation spelling) const {
    return sources_.getFileID(spelling) == preprocessor_.getPredefinesFileID();
  }

  void name_param(Token& token, clang::SourceLocation spelling) const {
    for (const std::string& name : symbolic_) {
      const clang::MacroInfo* macro =
          preprocessor_.getMacroInfo(preprocessor_.getIdentifierInfo(name));
      if (macro == nullptr || macro->getNumTokens() != 1 ||
          macro->getReplacementToken(0).getLocation() != spelling)
        continue;
      token.text = name;
      token.is_param = true;
    }
  }

  clang::Preprocessor& preprocessor_;
  const clang::SourceManager& sources_;
  const std::set<std::string>& symbolic_;
  std::set<std::string> texts_;
};

Unit unit_of(const AnalysisRequest& request, clang::CompilerInstance& instance,
             const TokenLog& log) {
  Unit unit{request.source, instance.getASTContext(), log.tokens};
  for (std::size_t i = 0; i < log.tokens.size(); ++i)
    unit.token_numbers.emplace(log.tokens[i].location, i);
  for (const clang::Decl* declaration : unit.context.getTranslationUnitDecl()->decls()) {
    const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
    if (function != nullptr && !function->isImplicit() && unit.token_at(function->getLocation()))
      unit.functions.push_back(function);
  }
  clang::Preprocessor& preprocessor = instance.getPreprocessor();
  for (const char* name : {"get_global_id", "get_global_size"}) {
    const auto* change =
        preprocessor.getLocalMacroDirectiveHistory(preprocessor.getIdentifierInfo(name));
    if (change != nullptr) unit.redefinition = unit.place(change->getLocation());
  }
  return unit;
}

void describe_kernels(const Unit& unit, const AnalysisRequest& request, Analysis& analysis) {
  std::vector<const clang::FunctionDecl*> kernels;
  std::ranges::copy_if(unit.functions, std::back_inserter(kernels), [](const auto* function) {
    return function->template hasAttr<clang::OpenCLKernelAttr>() &&
           function->doesThisDeclarationHaveABody();
  });
  for (const clang::FunctionDecl* kernel : kernels) {
    const std::string& name = analysis.kernel_names.emplace_back(kernel->getNameAsString());
    if (request.entries.empty() ? kernels.size() > 1
                                : std::ranges::count(request.entries, name) == 0)
      continue;
    KernelFacts& facts = analysis.kernels.emplace_back(read_declarations(unit, *kernel));
    read_accesses(unit, *kernel, facts);
    if (request.coarsen) coarsen(unit, *kernel, facts);
  }
}

Analysis parse(const AnalysisRequest& request, const Attempt& attempt) {
  Analysis analysis;
  ErrorLog errors(analysis);
  clang::CompilerInstance instance;
  instance.createDiagnostics(&errors, false);
  const std::vector<std::string> arguments = arguments_for(request, attempt);
  std::vector<const char*> pointers;
  std::ranges::transform(arguments, std::back_inserter(pointers), &std::string::c_str);
  if (!clang::CompilerInvocation::CreateFromArgs(instance.getInvocation(), pointers,
                                                 instance.getDiagnostics()))
    return analysis;
  instance.createDiagnostics(&errors, false);  // again, with the options that were just read
  instance.createFileManager(files_for(request));
  clang::SyntaxOnlyAction action;
  if (!instance.createTarget() ||
      !action.BeginSourceFile(instance, instance.getFrontendOpts().Inputs.front()))
    throw std::runtime_error("Clang does not start: " + analysis.error);
  const TokenLog log(instance.getPreprocessor(), request.symbolic);
  instance.getPreprocessor().addPPCallbacks(
      std::make_unique<UnaskedMacros>(instance.getSourceManager(), errors.unasked_macro));
  llvm::consumeError(action.Execute());
  Unit unit = unit_of(request, instance, log);
  if (errors.unasked_macro.isValid()) unit.unasked_macro = unit.place(errors.unasked_macro);
  if (analysis.error.empty()) {
    describe_kernels(unit, request, analysis);
  } else {
    analysis.error_place = unit.place(errors.first);
  }
  action.EndSourceFile();
  return analysis;
}

/// The language version that the options or the device name, or else empty.
std::string standard_of(const AnalysisRequest& request) {
  constexpr std::string_view kOption = "-cl-std=";
  std::string standard;
  if (const auto version = request.dialect.defined.find("__OPENCL_C_VERSION__");
      version != request.dialect.defined.end() && version->second.size() == 3)
    standard = fmt::format("CL{}.{}", version->second[0], version->second[1]);
  for (const std::string_view option : split(request.options, ' ')) {
    if (option.starts_with(kOption)) standard = option.substr(kOption.size());
  }
  return standard;
}

}  // namespace

std::optional<std::size_t> Unit::token_at(clang::SourceLocation location) const {
  const auto found = token_numbers.find(location.getRawEncoding());
  return found == token_numbers.end() ? std::nullopt : std::optional(found->second);
}

std::string Unit::text(std::size_t first, std::size_t last, std::string_view separator) const {
  std::string joined;
  for (std::size_t i = first; i <= last; ++i)
    joined.append(i == first ? "" : separator).append(tokens[i].text);
  return joined;
}

Place Unit::place(clang::SourceLocation location) const {
  const clang::SourceManager& sources = context.getSourceManager();
  const clang::SourceLocation use = sources.getExpansionLoc(location);
  if (use.isInvalid() || !sources.isWrittenInMainFile(use)) return {};
  const clang::PresumedLoc presumed = sources.getPresumedLoc(use);
  Place found{.file = presumed.getFilename(), .line = presumed.getLine()};
  if (found.file == kSourcePath || found.file == kMainFile) found.file.clear();
  for (const clang::FunctionDecl* function : functions) {
    if (sources.isPointWithin(location, function->getBeginLoc(), function->getEndLoc()))
      found.function = function->getNameAsString();
  }
  return found;
}

Analysis analyse_source(const AnalysisRequest& request) {
  const std::string standard = standard_of(request);
  if (standard.find("++") != std::string::npos) return {.error = "C++ for OpenCL is not analysed"};
  Analysis analysis = parse(request, {standard.empty() ? "CL1.2" : standard});
  if (analysis.error.empty()) return analysis;
  // Most drivers take more than the standard's default of 1.2 without being asked.
  const bool vendors = std::ranges::any_of(analysis.undeclared_values, [](const std::string& name) {
    return name.starts_with("intel_") || name.starts_with("amd_");
  });
  if (!standard.empty() && !vendors) return analysis;
  Analysis wider = parse(request, {standard.empty() ? "CL3.0" : standard, vendors});
  const bool nearer =
      wider.error.empty() || wider.undeclared_values.size() < analysis.undeclared_values.size();
  return nearer ? wider : analysis;
}

}  // namespace ndtune::compiler
