// Follows a kernel and its helpers once through, with polynomials for values, to find what it reads
// and writes. A pointer that it loses track of counts as both read and written.

#include <algorithm>

#include "tuner/compiler/clang/loop_changes.h"
#include "tuner/compiler/clang/symbolic.h"
#include "tuner/compiler/clang/syntax.h"
#include "tuner/compiler/clang/unit.h"

namespace ndtune::compiler {
namespace {

using clang::BinaryOperator;
using clang::Expr;
using clang::Stmt;
using clang::UnaryOperator;
using clang::VarDecl;
using Kind = Access::Kind;

constexpr std::size_t kMostAccesses = 512;
/// After this many steps, calls are no longer followed.
constexpr std::size_t kMostSteps = 200'000;
constexpr std::size_t kDeepestCall = 16;

std::optional<Id> id_function(std::string_view name) {
  static const std::map<std::string_view, Id> kIds{{"get_global_id", Id::global},
                                                   {"get_local_id", Id::local},
                                                   {"get_group_id", Id::group},
                                                   {"get_global_size", Id::global_size},
                                                   {"get_local_size", Id::local_size},
                                                   {"get_num_groups", Id::groups},
                                                   {"get_enqueued_local_size", Id::local_size}};
  const auto found = kIds.find(name);
  return found == kIds.end() ? std::nullopt : std::optional(found->second);
}

class Interpreter {
 public:
  Interpreter(const Unit& unit, KernelFacts& facts) : unit_(unit), facts_(facts) {}

  void run_kernel(const clang::FunctionDecl& kernel) {
    for (const clang::ParmVarDecl* parameter : kernel.parameters()) {
      const std::string name = parameter->getNameAsString();
      const bool pointer = parameter->getType()->isPointerType();
      if (pointer) element_bytes_[name] = pointee_bytes(parameter->getType());
      path_.variables[parameter] = {pointer ? Value{.bases = {name}}
                                            : Value{Polynomial::symbol(name)}};
    }
    run(kernel.getBody());
  }

 private:
  struct Variable {
    Value value;
    int loops = 0;  ///< how many enclose its declaration
  };

  /// What holds at one point of the program.
  struct Path {
    std::map<const VarDecl*, Variable> variables;
    std::vector<Polynomial> conditions;
    bool always = true;
  };

  [[nodiscard]] std::int64_t bytes(clang::QualType type) const {
    return std::max<std::int64_t>(bytes_of(type, unit_.context), 1);
  }
  [[nodiscard]] std::int64_t pointee_bytes(clang::QualType type) const {
    return bytes(type->getPointeeType());
  }

  // Memory

  void mark(const std::string& base, bool read, bool written) {
    const auto found = std::ranges::find(facts_.parameters, base, &Parameter::name);
    if (found == facts_.parameters.end()) return;
    found->read = found->read || read;
    found->written = found->written || written;
  }

  void lose_track(const Value& pointer) {
    for (const std::string& base : pointer.bases) mark(base, true, true);
  }

  void access(const Value& pointer, std::int64_t length, Kind kind) {
    for (const std::string& base : pointer.bases) {
      mark(base, kind != Kind::write, kind != Kind::read);
      if (facts_.accesses.size() >= kMostAccesses) continue;
      const std::int64_t element = element_bytes_.at(base);
      const std::int64_t start = pointer.number.constant_term();
      const auto whole = (pointer.number - start).divided_by(element);
      const Polynomial index =
          whole ? *whole + Polynomial(start / element) + (start % element + length - 1) / element
                : symbols_.unknown().number;
      facts_.accesses.insert({base, kind, index, symbols_.explain(index, path_.conditions),
                              pointer.subscripts, path_.always});
    }
  }

  Value moved(Value pointer, const Value& steps, std::int64_t stride) {
    pointer.number = symbols_.apply("+", pointer, symbols_.apply("*", steps, {stride})).number;
    return pointer;
  }

  /// Where an lvalue lies. Private memory has no base.
  Value address(const Expr& lvalue) {
    const Expr& inner = *lvalue.IgnoreParens();
    if (const auto* subscript = dyn_cast<clang::ArraySubscriptExpr>(&inner)) {
      const Expr& whole = *subscript->getBase();
      Value base = whole.isGLValue() ? address(whole) : evaluate(whole);
      const Value index = evaluate(*subscript->getIdx());
      if (base.number == 0 || !base.subscripts.empty())
        base.subscripts.push_back({index.number, index.local_ids});
      return moved(base, index, bytes(inner.getType()));
    }
    if (const auto* member = dyn_cast<clang::MemberExpr>(&inner)) {
      const Expr& whole = *member->getBase();
      const auto bits = unit_.context.getFieldOffset(member->getMemberDecl());
      return moved(whole.isGLValue() ? address(whole) : evaluate(whole),
                   {static_cast<std::int64_t>(bits / 8)}, 1);
    }
    if (const auto* lanes = dyn_cast<clang::ExtVectorElementExpr>(&inner))
      return lanes->getBase()->isGLValue() ? address(*lanes->getBase())
                                           : evaluate(*lanes->getBase());
    if (const auto* unary = dyn_cast<UnaryOperator>(&inner)) return evaluate(*unary->getSubExpr());
    if (const VarDecl* variable = variable_in(inner)) return address_of(*variable);
    return evaluate_parts(inner);
  }

  Value address_of(const VarDecl& variable) {
    if (is_local(variable.getType())) {
      element_bytes_.emplace(variable.getNameAsString(),
                             bytes(unit_.context.getBaseElementType(variable.getType())));
      return {.bases = {variable.getNameAsString()}};
    }
    if (const Variable* known = tracked(&variable)) lose_track(known->value);
    untracked_.insert(&variable);
    return {};
  }

  Variable* tracked(const VarDecl* variable) {
    const auto found = path_.variables.find(variable);
    return found == path_.variables.end() || untracked_.contains(variable) ? nullptr
                                                                           : &found->second;
  }

  Value load(const Expr& lvalue) {
    if (const Variable* known = tracked(variable_in(lvalue))) return known->value;
    const Value pointer = address(lvalue);
    access(pointer, bytes(lvalue.getType()), Kind::read);
    return symbols_.unknown(0, pointer.bases.size() == 1 ? *pointer.bases.begin() : "");
  }

  /// `operation` is empty for a plain assignment.
  Value assign(const Expr& lvalue, std::string_view operation, const Value& operand) {
    Variable* known = tracked(variable_in(lvalue));
    if (known == nullptr) {
      const Value pointer = address(lvalue);
      const std::int64_t length = bytes(lvalue.getType());
      if (!operation.empty() && operation != "+") access(pointer, length, Kind::read);
      access(pointer, length, operation == "+" ? Kind::add : Kind::write);
      lose_track(operand);
      return operation.empty() ? operand : symbols_.unknown();
    }
    const Value value =
        operation.empty() ? operand : combine(operation, known->value, operand, lvalue.getType());
    // The start of the loop has been read with the old bases only.
    if (known->loops < loops_ && !std::ranges::includes(known->value.bases, value.bases))
      lose_track(value);
    return known->value = value;
  }

  // Expressions

  Value combine(std::string_view operation, const Value& a, const Value& b, clang::QualType type) {
    if (type->isIntegerType()) return symbols_.apply(operation, a, b);
    if (!type->isPointerType()) return symbols_.unknown();
    const bool swapped = a.bases.empty() && !b.bases.empty();
    Value pointer =
        moved(swapped ? b : a, swapped ? a : b, pointee_bytes(type) * (operation == "-" ? -1 : 1));
    pointer.subscripts.clear();
    return pointer;
  }

  /// For anything that has no rule of its own.
  Value evaluate_parts(const Stmt& whole) {
    unsigned local_ids = 0;
    for (const Stmt* part : whole.children()) {
      const auto* expression = llvm::dyn_cast_or_null<Expr>(part);
      if (expression == nullptr) {
        run(part);
        continue;
      }
      const Value value = evaluate(*expression);
      lose_track(value);
      local_ids |= value.local_ids;
    }
    return symbols_.unknown(local_ids);
  }

  Value evaluate_cast(const clang::CastExpr& cast) {
    const Expr& operand = *cast.getSubExpr();
    if (cast.getCastKind() == clang::CK_ArrayToPointerDecay) return address(operand);
    Value value = evaluate(operand);
    if (cast.getType()->isPointerType() || cast.getCastKind() == clang::CK_LValueToRValue ||
        cast.getCastKind() == clang::CK_IntegralCast || cast.getCastKind() == clang::CK_NoOp)
      return value;
    if (!cast.getType()->isBooleanType() && !cast.getType()->isVoidType()) lose_track(value);
    return symbols_.unknown();
  }

  Value evaluate_unary(const UnaryOperator& unary) {
    const Expr& operand = *unary.getSubExpr();
    if (unary.getOpcode() == clang::UO_AddrOf) return address(operand);
    if (unary.isIncrementDecrementOp()) {
      const Variable* known = unary.isPostfix() ? tracked(variable_in(operand)) : nullptr;
      const auto before = known != nullptr ? std::optional(known->value) : std::nullopt;
      return before.value_or(assign(operand, unary.isIncrementOp() ? "+" : "-", {1}));
    }
    const Value value = evaluate(operand);
    if (unary.getOpcode() == clang::UO_Minus) return symbols_.apply("-", {}, value);
    return unary.getOpcode() == clang::UO_Plus || unary.getOpcode() == clang::UO_Extension
               ? value
               : symbols_.unknown();
  }

  Value evaluate_binary(const BinaryOperator& binary) {
    const std::string_view sign = binary.getOpcodeStr();
    if (binary.isAssignmentOp())
      return assign(*binary.getLHS(), sign.substr(0, sign.size() - 1), evaluate(*binary.getRHS()));
    if (binary.isLogicalOp() || binary.isComparisonOp()) {
      test(binary);
      return symbols_.unknown();
    }
    const Value left = evaluate(*binary.getLHS());
    const Value right = evaluate(*binary.getRHS());
    return binary.isCommaOp() ? right : combine(sign, left, right, binary.getType());
  }

  Value evaluate(const Expr& expression) {
    ++steps_;
    const Expr& inner = *expression.IgnoreParens();
    if (const auto token = unit_.token_at(inner.getBeginLoc());
        isa<clang::IntegerLiteral>(inner) && token && unit_.tokens[*token].is_param)
      return {Polynomial::symbol(std::string(unit_.tokens[*token].text))};
    Expr::EvalResult constant;
    const bool leaf = isa<clang::IntegerLiteral, clang::CharacterLiteral, clang::DeclRefExpr,
                          clang::UnaryExprOrTypeTraitExpr>(inner);
    if (leaf && tracked(variable_in(inner)) == nullptr &&
        inner.EvaluateAsInt(constant, unit_.context))
      return {constant.Val.getInt().extOrTrunc(64).getSExtValue()};
    if (inner.isGLValue()) return load(inner);
    if (const auto* cast = dyn_cast<clang::CastExpr>(&inner)) return evaluate_cast(*cast);
    if (const auto* unary = dyn_cast<UnaryOperator>(&inner)) return evaluate_unary(*unary);
    if (const auto* binary = dyn_cast<BinaryOperator>(&inner)) return evaluate_binary(*binary);
    if (const auto* choice = dyn_cast<clang::ConditionalOperator>(&inner)) {
      Value yes;
      Value no;
      branch(
          *choice->getCond(), [&] { return (yes = evaluate(*choice->getTrueExpr()), true); },
          [&] { return (no = evaluate(*choice->getFalseExpr()), true); });
      return symbols_.either(yes, no);
    }
    const clang::FunctionDecl* callee = callee_of(inner);
    return callee != nullptr ? call(llvm::cast<clang::CallExpr>(inner), *callee)
                             : evaluate_parts(inner);
  }

  // Calls

  Value call(const clang::CallExpr& site, const clang::FunctionDecl& callee) {
    std::vector<Value> arguments;
    for (const Expr* argument : site.arguments()) arguments.push_back(evaluate(*argument));
    const clang::FunctionDecl* definition = body_of(callee);
    if (definition == nullptr && (callee.isImplicit() || !unit_.token_at(callee.getLocation())))
      return call_builtin(site, callee.getNameAsString(), arguments);
    if (definition == nullptr || steps_ > kMostSteps || returns_.size() == kDeepestCall ||
        definition->getNumParams() != arguments.size()) {
      for (const Value& argument : arguments) lose_track(argument);
      return symbols_.unknown();
    }
    Path caller = std::exchange(path_, {{}, path_.conditions, path_.always});
    for (unsigned i = 0; i < arguments.size(); ++i)
      path_.variables[definition->getParamDecl(i)] = {arguments[i], loops_};
    returns_.emplace_back();
    run(definition->getBody());
    path_ = std::move(caller);
    const std::optional<Value> returned = returns_.back();
    returns_.pop_back();
    return returned ? *returned : symbols_.unknown();
  }

  /// `vloadN` and `vstoreN`, whose last two arguments are an offset and a pointer.
  void move_vector(const clang::CallExpr& site, std::string_view name,
                   const std::vector<Value>& arguments) {
    const std::size_t digits = name.find_first_of("123456789");
    const std::int64_t width = digits == std::string_view::npos ? 1
                               : name[digits] == '1'            ? 16
                                                                : name[digits] - '0';
    const std::int64_t scalar = pointee_bytes(site.getArg(site.getNumArgs() - 1)->getType());
    const bool padded = width == 3 && name.find("a_half") != std::string_view::npos;
    access(moved(arguments.back(), arguments[arguments.size() - 2], (padded ? 4 : width) * scalar),
           width * scalar, name.starts_with("vload") ? Kind::read : Kind::write);
  }

  Value call_builtin(const clang::CallExpr& site, const std::string& name,
                     const std::vector<Value>& arguments) {
    const std::size_t count = arguments.size();
    if (const auto kind = id_function(name); kind && count == 1) {
      const std::int64_t d = arguments[0].number.constant().value_or(-1);
      if (d < 0 || d > 2) return symbols_.unknown();
      return {Polynomial::symbol(id_symbol(*kind, static_cast<std::size_t>(d))),
              kind == Id::local ? 1U << d : 0};
    }
    if ((name.starts_with("vload") || name.starts_with("vstore")) && count >= 2) {
      move_vector(site, name, arguments);
      return symbols_.unknown();
    }
    if (site.getType()->isIntegerType()) {
      if ((name == "min" || name == "max") && count == 2)
        return symbols_.apply(name, arguments[0], arguments[1]);
      if (name == "clamp" && count == 3) return symbols_.apply("min", arguments[0], arguments[2]);
      if ((name == "mul24" && count == 2) || (name == "mad24" && count == 3)) {
        return symbols_.apply("+", symbols_.apply("*", arguments[0], arguments[1]),
                              count == 3 ? arguments[2] : Value{});
      }
      if (name.starts_with("convert_") && site.getArg(0)->getType()->isIntegerType())
        return arguments[0];
    }
    for (unsigned i = 0; i < count; ++i)
      pass_pointer(name, site.getArg(i)->getType(), arguments[i]);
    return symbols_.unknown();
  }

  /// To a built-in function, as an argument of that type.
  void pass_pointer(const std::string& name, clang::QualType type, Value pointer) {
    if (pointer.bases.empty() || name == "prefetch") return;
    if (!type->isPointerType() || name.starts_with("to_") || name.starts_with("__")) {
      lose_track(pointer);
    } else if (name.starts_with("atom")) {
      const bool adds = name.ends_with("_inc") || name.find("_add") != std::string::npos;
      access(pointer, pointee_bytes(type), adds ? Kind::atomic_add : Kind::atomic);
    } else {
      if (name.starts_with("async_"))
        pointer = {.number = symbols_.unknown().number, .bases = pointer.bases};
      access(pointer, 1, type->getPointeeType().isConstQualified() ? Kind::read : Kind::write);
    }
  }

  // Conditions and statements

  /// What is at least 0 if a condition holds, and if it does not.
  struct Outcomes {
    std::vector<Polynomial> yes, no;
  };

  Outcomes compare(const BinaryOperator& binary) {
    const Polynomial left = evaluate(*binary.getLHS()).number;
    const Polynomial gap = evaluate(*binary.getRHS()).number - left;
    if (!binary.getLHS()->getType()->isIntegerType()) return {};
    const clang::BinaryOperatorKind sign = binary.getOpcode();
    if (sign == clang::BO_EQ) return {{gap, gap * -1}, {}};
    if (sign == clang::BO_NE) return {{}, {gap, gap * -1}};
    const Polynomial below = (sign == clang::BO_LT || sign == clang::BO_GE ? gap : gap * -1) - 1;
    if (facts_.comparisons.size() < kMostAccesses) facts_.comparisons.insert(below);
    const Polynomial otherwise = below * -1 - 1;
    return sign == clang::BO_LT || sign == clang::BO_GT ? Outcomes{{below}, {otherwise}}
                                                        : Outcomes{{otherwise}, {below}};
  }

  Outcomes test(const Expr& condition) {
    const Expr& inner = *condition.IgnoreParenImpCasts();
    const auto* unary = dyn_cast<UnaryOperator>(&inner);
    if (unary != nullptr && unary->getOpcode() == clang::UO_LNot) {
      Outcomes opposite = test(*unary->getSubExpr());
      return {std::move(opposite.no), std::move(opposite.yes)};
    }
    const auto* binary = dyn_cast<BinaryOperator>(&inner);
    if (binary != nullptr && binary->isComparisonOp()) return compare(*binary);
    if (binary == nullptr || !binary->isLogicalOp()) {
      evaluate(condition);
      return {};
    }
    const auto side = binary->getOpcode() == clang::BO_LAnd ? &Outcomes::yes : &Outcomes::no;
    Outcomes both;
    both.*side = test(*binary->getLHS()).*side;
    const std::size_t known = path_.conditions.size();
    const bool always = path_.always;
    assume(both.*side);
    std::ranges::move(test(*binary->getRHS()).*side, std::back_inserter(both.*side));
    path_.conditions.resize(known);
    path_.always = always;
    return both;
  }

  void assume(const std::vector<Polynomial>& conditions) {
    path_.conditions.insert(path_.conditions.end(), conditions.begin(), conditions.end());
    path_.always = false;
  }

  /// The two sides, like `run` and this, return whether control can reach their end.
  bool branch(const Expr& condition, const std::function<bool()>& yes,
              const std::function<bool()>& no) {
    const Outcomes outcomes = test(condition);
    const Path before = path_;
    const std::size_t jumps = jumps_;
    assume(outcomes.yes);
    const bool yes_ends = yes();
    const Path after_yes = std::exchange(path_, before);
    assume(outcomes.no);
    const bool no_ends = no();
    if (yes_ends && !no_ends) path_ = after_yes;
    if (!yes_ends || !no_ends) return yes_ends || no_ends;
    for (auto& [variable, known] : path_.variables) {
      if (const auto other = after_yes.variables.find(variable); other != after_yes.variables.end())
        known.value = symbols_.either(other->second.value, known.value);
    }
    path_.conditions = before.conditions;
    path_.always = before.always && jumps == jumps_;
    return true;
  }

  /// Gives each variable that the loop changes its value in any iteration. Where the increment
  /// counts one variable up, those that grow by a fixed step follow it. Returns that counter.
  std::string enter_loop(const LoopChanges& changes, const Stmt* increment) {
    std::optional<Value> iterations;
    std::string counter;
    const VarDecl* counted = nullptr;
    for (const auto& [variable, change] : changes_in({increment})) {
      Variable* known = tracked(variable);
      if (known == nullptr || iterations || change.step != nullptr || !changes.at(variable).adds ||
          !variable->getType()->isIntegerType())
        continue;
      const Value start = std::exchange(known->value, symbols_.in_loop(known->value, 1));
      iterations = Value{known->value.number - start.number};
      counter = known->value.number.sole_symbol();
      counted = variable;
    }
    for (const auto& [variable, change] : changes) {
      const clang::QualType type = variable->getType();
      if (tracked(variable) == nullptr || variable == counted) continue;
      Value value = {.number = tracked(variable)->value.number,
                     .bases = tracked(variable)->value.bases};
      if (iterations && change.adds && (type->isIntegerType() || type->isPointerType())) {
        const Value step = change.step != nullptr ? evaluate(*change.step) : Value{1};
        value = combine("+", value, symbols_.apply("*", *iterations, step), type);
      } else {
        value = symbols_.in_loop(value, change.direction);
      }
      path_.variables.at(variable).value = value;
    }
    return counter;
  }

  void run_loop(const Expr* condition, const Stmt* body, const Stmt* step) {
    const std::string counter = enter_loop(changes_in({condition, body, step}), step);
    const Path start = path_;
    const std::size_t jumps = jumps_;
    ++loops_;
    const std::vector<Polynomial> running =
        condition != nullptr ? test(*condition).yes : std::vector<Polynomial>{};
    symbols_.bound_counter(counter, running);
    assume(running);
    run(body);
    run(step);
    --loops_;
    path_ = start;
    path_.always = start.always && jumps == jumps_;
  }

  void declare(const VarDecl& variable) {
    const Value value = variable.hasInit() ? evaluate(*variable.getInit()) : symbols_.unknown();
    if (variable.getType()->isScalarType() && !is_local(variable.getType()))
      path_.variables[&variable] = {value, loops_};
  }

  /// A jump may leave a pointer with a base that the statements in their order do not show.
  void run_jump(const Stmt& jump) {
    jumps_ += isa<clang::ReturnStmt, clang::GotoStmt>(jump) && returns_.empty() ? 1U : 0U;
    const auto* exit = dyn_cast<clang::ReturnStmt>(&jump);
    if (exit != nullptr && exit->getRetValue() != nullptr) {
      const Value value = evaluate(*exit->getRetValue());
      if (!returns_.empty())
        returns_.back() = symbols_.either(returns_.back().value_or(value), value);
    }
    if (!isa<clang::GotoStmt, clang::LabelStmt>(jump)) return;
    for (const auto& [variable, known] : path_.variables) {
      if (variable->getType()->isPointerType()) address_of(*variable);
    }
  }

  bool run(const Stmt* statement) {
    if (statement == nullptr) return true;
    if (isa<clang::ReturnStmt, clang::BreakStmt, clang::ContinueStmt, clang::GotoStmt,
            clang::LabelStmt>(statement)) {
      run_jump(*statement);
      if (!isa<clang::LabelStmt>(statement)) return false;
    }
    if (const auto* choice = dyn_cast<clang::IfStmt>(statement)) {
      return branch(
          *choice->getCond(), [&] { return run(choice->getThen()); },
          [&] { return run(choice->getElse()); });
    }
    if (const auto* expression = dyn_cast<Expr>(statement)) {
      evaluate(*expression);
    } else if (const auto* counted = dyn_cast<clang::ForStmt>(statement)) {
      run(counted->getInit());
      run_loop(counted->getCond(), counted->getBody(), counted->getInc());
    } else if (const auto* loop = dyn_cast<clang::WhileStmt>(statement)) {
      run_loop(loop->getCond(), loop->getBody(), nullptr);
    } else if (const auto* repeated = dyn_cast<clang::DoStmt>(statement)) {
      run_loop(nullptr, repeated->getBody(), repeated->getCond());
    } else if (const auto* cases = dyn_cast<clang::SwitchStmt>(statement)) {
      run_loop(cases->getCond(), cases->getBody(), nullptr);  // any case may follow any other
    } else if (isa<clang::DeclStmt>(statement)) {
      for (const VarDecl* variable : variables_of(*statement)) declare(*variable);
    } else if (isa<clang::AsmStmt>(statement)) {
      evaluate_parts(*statement);
    } else {
      bool ends = true;
      for (const Stmt* part : statement->children()) ends = run(part) && ends;
      return ends;
    }
    return true;
  }

  const Unit& unit_;
  KernelFacts& facts_;
  Symbols symbols_;
  Path path_;
  std::map<std::string, std::int64_t> element_bytes_;  ///< by base
  std::set<const VarDecl*> untracked_;                 ///< their address has been taken
  std::vector<std::optional<Value>> returns_;          ///< of each helper that is being followed
  int loops_ = 0;
  std::size_t jumps_ = 0;  ///< counts the ways by which an item may leave the kernel early
  std::size_t steps_ = 0;
};

}  // namespace

void read_accesses(const Unit& unit, const clang::FunctionDecl& kernel, KernelFacts& facts) {
  Interpreter(unit, facts).run_kernel(kernel);
}

}  // namespace ndtune::compiler
