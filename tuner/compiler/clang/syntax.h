#pragma once

// Small helpers over Clang's syntax tree, for the passes that walk it.

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/Expr.h>
#include <clang/AST/Stmt.h>

#include <functional>

namespace ndtune::compiler {

using llvm::dyn_cast;
using llvm::isa;

/// Calls `visit` with the statement, which may be null, and then with all that it holds.
inline void walk(const clang::Stmt* statement,
                 const std::function<void(const clang::Stmt&)>& visit) {
  if (statement == nullptr) return;
  visit(*statement);
  for (const clang::Stmt* child : statement->children()) walk(child, visit);
}

/// The variables that a statement itself declares.
inline std::vector<const clang::VarDecl*> variables_of(const clang::Stmt& statement) {
  std::vector<const clang::VarDecl*> variables;
  if (const auto* declarations = dyn_cast<clang::DeclStmt>(&statement)) {
    for (const clang::Decl* declaration : declarations->decls()) {
      if (const auto* variable = dyn_cast<clang::VarDecl>(declaration))
        variables.push_back(variable);
    }
  }
  return variables;
}

/// The function that a statement calls, or null.
inline const clang::FunctionDecl* callee_of(const clang::Stmt& statement) {
  const auto* call = dyn_cast<clang::CallExpr>(&statement);
  return call != nullptr ? call->getDirectCallee() : nullptr;
}

/// The declaration that has the function's body. Null if there is none, as for an alias.
inline const clang::FunctionDecl* body_of(const clang::FunctionDecl& function) {
  const clang::FunctionDecl* definition = nullptr;
  return function.hasBody(definition) ? definition : nullptr;
}

/// The variable that an expression names, or null.
inline const clang::VarDecl* variable_in(const clang::Expr& expression) {
  const auto* name = dyn_cast<clang::DeclRefExpr>(expression.IgnoreParenImpCasts());
  return name != nullptr ? dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
}

inline bool is_kernel(const clang::FunctionDecl& function) {
  return function.hasAttr<clang::OpenCLKernelAttr>();
}

inline bool is_local(clang::QualType type) {
  return type.getAddressSpace() == clang::LangAS::opencl_local;
}

/// 0 for `void` and other incomplete types.
inline std::int64_t bytes_of(clang::QualType type, const clang::ASTContext& context) {
  const bool sized = !type->isIncompleteType() && type->isConstantSizeType();
  return sized ? context.getTypeSizeInChars(type).getQuantity() : 0;
}

}  // namespace ndtune::compiler
