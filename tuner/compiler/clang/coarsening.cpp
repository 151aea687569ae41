// Thread coarsening. The kernel keeps its head, and gets a body that calls its old one, now
// `ndtune_item`, once for each logical item. Helpers that ask for a global id or size get the
// logical item as an extra parameter, `ndtune_turn`. Code that Clang did not see cannot name that
// parameter, so it fails to compile and never gets a wrong id.

#include <clang/AST/TypeLoc.h>
#include <fmt/format.h>

#include <algorithm>

#include "embedded/coarsening.h"
#include "tuner/compiler/clang/item_loops.h"
#include "tuner/compiler/clang/syntax.h"
#include "tuner/compiler/clang/token_edits.h"
#include "tuner/model/source.h"

namespace ndtune::compiler {
namespace {

using clang::FunctionDecl;
using clang::SourceLocation;

class Refusal : public std::runtime_error {
 public:
  Refusal(std::string_view why, const Place& place)
      : std::runtime_error(fmt::format("{}, {}", why, place.text())) {}
};

/// A call, between first declarations.
struct Call {
  const FunctionDecl* caller;
  const FunctionDecl* callee;
  const clang::CallExpr* site;
};

class Coarsener {
 public:
  Coarsener(const Unit& unit, const FunctionDecl& kernel, const KernelFacts& facts)
      : unit_(unit), kernel_(kernel), facts_(facts) {
    for (const FunctionDecl* function : unit.functions) {
      if (!function->doesThisDeclarationHaveABody()) continue;
      walk(function->getBody(), [&](const clang::Stmt& statement) {
        if (const FunctionDecl* callee = callee_of(statement)) {
          calls_.push_back({function->getCanonicalDecl(), callee->getCanonicalDecl(),
                            llvm::cast<clang::CallExpr>(&statement)});
        }
      });
    }
    find_askers();
  }

  std::string run() {
    require_independent_calls();
    require_free_names();
    for (const FunctionDecl* function : unit_.functions) edit_declaration(*function);
    for (const Call& call : calls_) {
      if (!is_asking_helper(*call.callee)) continue;
      const std::size_t open = token_at(call.site->getCallee()->getEndLoc()) + 1;
      append(open, call.site->getNumArgs() == 0 ? "ndtune_turn" : "ndtune_turn, ");
    }
    const EditedSource edited = apply_edits(unit_, edits_);
    if (edited.obstacle)
      refuse("a macro that it would have to expand holds a pragma or a macro of OpenCL's",
             SourceLocation::getFromRawEncoding(unit_.tokens[*edited.obstacle].location));
    return fmt::format("{}#line 1 \"{}\"\n{}", embedded::coarsening().front().content, kMainFile,
                       edited.text);
  }

 private:
  [[noreturn]] void refuse(std::string_view why, SourceLocation location) const {
    throw Refusal(why, unit_.place(location));
  }

  [[nodiscard]] std::size_t token_at(SourceLocation location) const {
    const auto found = unit_.token_at(location);
    if (!found) refuse("it has a declaration that cannot be edited", kernel_.getLocation());
    return *found;
  }

  void append(std::size_t token, std::string_view text) {
    edits_[token].text = fmt::format("{}{}", unit_.tokens[token].text, text);
  }

  /// The functions that call `get_global_id` or `get_global_size`, by themselves or through others.
  void find_askers() {
    std::multimap<const FunctionDecl*, const FunctionDecl*> callers;
    std::vector<const FunctionDecl*> pending;
    for (const Call& call : calls_) {
      callers.emplace(call.callee, call.caller);
      const std::string name = call.callee->getNameAsString();
      if (name == "get_global_id" || name == "get_global_size") pending.push_back(call.caller);
    }
    while (!pending.empty()) {
      const FunctionDecl* asker = pending.back();
      pending.pop_back();
      if (!askers_.insert(asker).second) continue;
      for (auto [caller, end] = callers.equal_range(asker); caller != end; ++caller)
        pending.push_back(caller->second);
    }
  }

  [[nodiscard]] bool is_asking_helper(const FunctionDecl& function) const {
    return askers_.contains(function.getCanonicalDecl()) &&
           !is_kernel(*function.getMostRecentDecl());
  }

  void require_independent_calls() const {
    const FunctionDecl* own = kernel_.getCanonicalDecl();
    for (const Call& call : calls_) {
      const SourceLocation location = call.site->getBeginLoc();
      const std::string name = call.callee->getNameAsString();
      if (call.callee == own) refuse("another kernel calls it", location);
      if (!facts_.calls.contains(name)) continue;
      if (askers_.contains(call.callee) && !is_asking_helper(*call.callee))
        refuse("it has a call of a kernel", location);
      if (name == "get_global_linear_id") refuse("it uses get_global_linear_id", location);
    }
    if (unit_.redefinition)
      throw Refusal("it redefines a function that gives ids", *unit_.redefinition);
    if (!askers_.contains(own))
      refuse("neither it nor a helper asks for its global id", kernel_.getLocation());
  }

  void require_free_names() const {
    for (const Token& token : unit_.tokens) {
      const auto location = SourceLocation::getFromRawEncoding(token.location);
      if (token.text.starts_with("ndtune_"))
        refuse("it has a name that begins with ndtune_", location);
      // The edits would show in its text.
      if (token.offset == Token::kNowhere && token.text.starts_with('"') &&
          token.text.find('(') != std::string_view::npos)
        refuse("a macro makes a string of a call", location);
    }
  }

  /// The numbers of the parentheses around a function's parameters.
  [[nodiscard]] std::pair<std::size_t, std::size_t> parentheses(
      const FunctionDecl& function) const {
    const clang::FunctionTypeLoc type = function.getFunctionTypeLoc();
    return {token_at(type ? type.getLParenLoc() : SourceLocation()),
            token_at(type ? type.getRParenLoc() : SourceLocation())};
  }

  void edit_declaration(const FunctionDecl& function) {
    if (&function == &kernel_) {
      wrap_kernel();
    } else if (is_asking_helper(function)) {
      const auto [open, close] = parentheses(function);
      const bool only_void = function.getNumParams() == 0 && close > open + 1;
      if (only_void) edits_[open + 1].text = "";
      append(open, function.getNumParams() == 0 ? "int ndtune_turn" : "int ndtune_turn, ");
    } else if (is_kernel(function) && function.doesThisDeclarationHaveABody()) {
      append(token_at(function.getBody()->getBeginLoc()), " NDTUNE_AS_WRITTEN ");
    }
  }

  void wrap_kernel() {
    std::vector<ItemLoops::Parameter> parameters;
    for (const clang::ParmVarDecl* parameter : kernel_.parameters()) {
      const clang::QualType type = parameter->getType();
      const bool global = type->isPointerType() &&
                          type->getPointeeType().getAddressSpace() == clang::LangAS::opencl_global;
      // `restrict` cannot stand before the name of one that is written as an array.
      const bool plain = parameter->getOriginalType()->isPointerType();
      parameters.push_back({parameter->getNameAsString(), global && plain,
                            global && type->getPointeeType().isConstQualified(), global && !plain});
    }
    const ItemLoops loops(parameters);
    for (const clang::ParmVarDecl* parameter : kernel_.parameters()) {
      const std::string name = parameter->getNameAsString();
      if (loops.tells_apart(name) && !parameter->getType().isRestrictQualified())
        edits_[token_at(parameter->getLocation())] = {"NDTUNE_RESTRICT " + name, true};
    }

    const auto [open, close] = parentheses(kernel_);
    const std::string head =
        fmt::format("void ndtune_item(int ndtune_turn{})",
                    parameters.empty() ? "" : ", " + unit_.text(open + 1, close - 1, " "));
    const SourceLocation brace = kernel_.getBody()->getBeginLoc();
    const Place place = unit_.place(brace);
    edits_[token_at(brace)] = {
        fmt::format("{{\n  {0};\n{1}}}\n\n{0}\n#line {2} \"{3}\"\n{{", head, loops.text(),
                    place.line, place.file.empty() ? std::string(kMainFile) : place.file),
        true};
    walk(kernel_.getBody(), [&](const clang::Stmt& statement) {
      if (isa<clang::PredefinedExpr>(statement))
        refuse("it uses its own name as text", statement.getBeginLoc());
      make_tables_private(statement);
    });
  }

  /// Only a kernel may declare a `__constant` variable in its body.
  void make_tables_private(const clang::Stmt& statement) {
    for (const clang::VarDecl* variable : variables_of(statement)) {
      if (variable->getType().getAddressSpace() != clang::LangAS::opencl_constant) continue;
      for (std::size_t i = token_at(statement.getBeginLoc()); i < token_at(variable->getLocation());
           ++i) {
        if (unit_.tokens[i].text == "constant" || unit_.tokens[i].text == "__constant")
          edits_[i].text = "const";
      }
    }
  }

  const Unit& unit_;
  const FunctionDecl& kernel_;
  const KernelFacts& facts_;
  std::vector<Call> calls_;
  std::set<const FunctionDecl*> askers_;
  TokenEdits edits_;
};

}  // namespace

void coarsen(const Unit& unit, const FunctionDecl& kernel, KernelFacts& facts) {
  if (!facts.hazards.empty()) {
    facts.refusal = facts.hazards.front().text();
    return;
  }
  try {
    facts.coarsened = Coarsener(unit, kernel, facts).run();
  } catch (const Refusal& refusal) {
    facts.refusal = refusal.what();
  }
}

}  // namespace ndtune::compiler
