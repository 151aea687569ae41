#pragma once

#include <map>

#include "tuner/compiler/clang/syntax.h"

namespace ndtune::compiler {

/// How a loop changes one variable.
struct LoopChange {
  int direction = 0;  ///< 1 if it only grows, -1 if it only shrinks, and otherwise 0
  bool adds = false;  ///< its only change is one `++`, or one `+=` of something that stays the same
  const clang::Expr* step = nullptr;  ///< that something; null for `++`
};

using LoopChanges = std::map<const clang::VarDecl*, LoopChange>;

/// `parts` are a loop's condition, body and increment, and may be null.
inline LoopChanges changes_in(std::initializer_list<const clang::Stmt*> parts) {
  LoopChanges changes;
  const auto note = [&](const clang::Expr& target, const LoopChange& change) {
    const auto [known, fresh] = changes.try_emplace(variable_in(target), change);
    if (!fresh)
      known->second = {known->second.direction == change.direction ? change.direction : 0};
  };
  const auto visit = [&](const clang::Stmt& statement) {
    const auto* unary = dyn_cast<clang::UnaryOperator>(&statement);
    if (unary != nullptr && unary->isIncrementDecrementOp())
      note(*unary->getSubExpr(), {unary->isIncrementOp() ? 1 : -1, unary->isIncrementOp()});
    const auto* binary = dyn_cast<clang::BinaryOperator>(&statement);
    if (binary == nullptr || !binary->isAssignmentOp()) return;
    const llvm::StringRef sign = binary->getOpcodeStr();
    const bool grows = sign == "+=" || sign == "*=" || sign == "<<=";
    const bool shrinks = sign == "-=" || sign == "/=" || sign == ">>=";
    note(*binary->getLHS(), {grows ? 1 : shrinks ? -1 : 0, sign == "+=", binary->getRHS()});
  };
  for (const clang::Stmt* part : parts) walk(part, visit);
  changes.erase(nullptr);
  for (auto& entry : changes) {
    walk(entry.second.step, [&](const clang::Stmt& part) {
      const auto* expression = dyn_cast<clang::Expr>(&part);
      if (expression == nullptr || changes.contains(variable_in(*expression)) ||
          isa<clang::ArraySubscriptExpr, clang::UnaryOperator, clang::MemberExpr>(part))
        entry.second.adds = false;
    });
  }
  return changes;
}

}  // namespace ndtune::compiler
