// What a kernel declares, and what it can reach through its calls.

#include <clang/AST/RecordLayout.h>
#include <clang/AST/TypeLoc.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "tuner/base/element_type.h"
#include "tuner/compiler/clang/syntax.h"
#include "tuner/compiler/clang/unit.h"
#include "tuner/model/source.h"

namespace ndtune::compiler {
namespace {

using clang::QualType;

/// Built-in functions that tie a result to the group or to the order of items.
struct HazardousCall {
  const char* pattern = nullptr;
  Hazard::Kind kind = Hazard::Kind::group;
  const char* shown = nullptr;  ///< in place of the function's name
};

constexpr std::array kHazardousCalls{
    HazardousCall{"barrier", Hazard::Kind::group},
    HazardousCall{"get_*local_*", Hazard::Kind::group},
    HazardousCall{"*sub_group*", Hazard::Kind::group, "sub-groups"},
    HazardousCall{"async_work_group*", Hazard::Kind::group, "asynchronous copies"},
    HazardousCall{"*work_group_*", Hazard::Kind::group, "work-group functions"},
    HazardousCall{"*_group*", Hazard::Kind::group},
    HazardousCall{"atom_*", Hazard::Kind::order, "atomics"},
    HazardousCall{"__sync_*", Hazard::Kind::order, "atomics"},
    HazardousCall{"*atomic_*", Hazard::Kind::order, "atomics"},
    HazardousCall{"*mem_fence", Hazard::Kind::order, "fences"},
    HazardousCall{"*_pipe*", Hazard::Kind::order, "pipes"},
    HazardousCall{"printf", Hazard::Kind::order},
    HazardousCall{"enqueue_*", Hazard::Kind::order}};

/// Such as "float4". Empty for anything but a scalar or vector of numbers.
std::string element_name(QualType type, const clang::ASTContext& context) {
  ElementType element;
  if (const auto* atomic = type->getAs<clang::AtomicType>()) type = atomic->getValueType();
  if (const auto* vector = type->getAs<clang::VectorType>()) {
    element.width = static_cast<int>(vector->getNumElements());
    type = vector->getElementType();
  }
  if (!type->isIntegerType() && !type->isRealFloatingType()) return "";
  element.scalar_bytes = static_cast<int>(bytes_of(type, context));
  if (element.scalar_bytes > 8) return "";
  if (type->isIntegerType()) {
    element.kind = type->isSignedIntegerOrEnumerationType() ? ElementType::Kind::signed_integer
                                                            : ElementType::Kind::unsigned_integer;
  }
  return element.name();
}

/// An array of structs counts as one member, of no element type.
void add_members(QualType type, const Member& outer, const clang::ASTContext& context,
                 std::vector<Member>& members) {
  constexpr std::size_t kMostMembers = 1024;
  const clang::RecordDecl* record = type->getAsRecordDecl();
  if (record == nullptr || !record->isCompleteDefinition()) return;
  const clang::ASTRecordLayout& layout = context.getASTRecordLayout(record);
  for (const clang::FieldDecl* field : record->fields()) {
    if (members.size() == kMostMembers) return;
    const QualType item = context.getBaseElementType(field->getType());
    const auto bits = static_cast<std::int64_t>(layout.getFieldOffset(field->getFieldIndex()));
    const Member member{
        (outer.name.empty() ? "" : outer.name + ".") + field->getNameAsString(),
        element_name(item, context), outer.offset + bits / 8,
        bytes_of(field->getType(), context) / std::max<std::int64_t>(bytes_of(item, context), 1)};
    if (field->getType()->isRecordType()) {
      add_members(item, member, context, members);
    } else {
      members.push_back(member);
    }
  }
}

Parameter parameter_of(const clang::ParmVarDecl& declared, const clang::ASTContext& context) {
  using Kind = Parameter::Kind;
  Parameter parameter{.name = declared.getNameAsString()};
  QualType type = declared.getType();
  const bool pointer = type->isPointerType();
  if (pointer) {
    parameter.kind = is_local(type->getPointeeType()) ? Kind::local : Kind::buffer;
    type = type->getPointeeType();
  } else if (type->isImageType()) {
    parameter.kind = Kind::image;
    const std::string access = type.getCanonicalType().getUnqualifiedType().getAsString();
    parameter.written = !access.starts_with("__read_only");
    parameter.read = !access.starts_with("__write_only");
  } else if (type->isOpenCLSpecificType()) {
    parameter.kind = type->isSamplerT() ? Kind::sampler : Kind::other;
  }
  parameter.type_name = type.getUnqualifiedType().getAsString() + (pointer ? "*" : "");
  if (parameter.kind == Kind::image)
    parameter.type_name.erase(0, parameter.type_name.rfind(' ') + 1);
  parameter.element = element_name(type, context);
  parameter.bytes = bytes_of(type, context);
  add_members(type, {}, context, parameter.members);
  return parameter;
}

class DeclarationReader {
 public:
  DeclarationReader(const Unit& unit, const clang::FunctionDecl& kernel)
      : unit_(unit), kernel_(kernel) {}

  KernelFacts run() {
    facts_.name = kernel_.getNameAsString();
    facts_.place = unit_.place(kernel_.getLocation());
    read_required_group();
    for (const clang::FunctionDecl* reached = &kernel_; reached != nullptr; reached = next()) {
      walk(reached->getBody(), [&](const clang::Stmt& statement) { read_statement(statement); });
    }
    for (const clang::ParmVarDecl* parameter : kernel_.parameters()) {
      if (facts_.parameters.emplace_back(parameter_of(*parameter, unit_.context)).kind ==
          Parameter::Kind::local)
        note(Hazard::Kind::group, "local memory", parameter->getLocation());
    }
    read_program_variables();
    const bool may_hide =
        may_use_groups(unit_.source) ||
        may_contain(unit_.source, {"atom", "volatile", "printf", "fence", "pipe", "enqueue"});
    if (unit_.unasked_macro && may_hide) {
      hazards_.try_emplace(
          Hazard::Kind::opaque,
          Hazard{Hazard::Kind::opaque, "a macro that its device's compiler cannot be asked for",
                 *unit_.unasked_macro});
    }
    for (auto& [kind, hazard] : hazards_) facts_.hazards.push_back(std::move(hazard));
    return std::move(facts_);
  }

 private:
  const clang::FunctionDecl* next() { return pending_.empty() ? nullptr : pending_.pop_back_val(); }

  void note(Hazard::Kind kind, const std::string& cause, clang::SourceLocation location) {
    if (!hazards_.contains(kind)) hazards_[kind] = {kind, cause, unit_.place(location)};
  }

  /// Clang keeps only the attribute's values, so its expressions are taken from the tokens.
  void read_required_group() {
    const auto* required = kernel_.getAttr<clang::ReqdWorkGroupSizeAttr>();
    if (required == nullptr) return;
    std::vector<Constant>& lengths = facts_.required_group;
    lengths = {{required->getXDim()}, {required->getYDim()}, {required->getZDim()}};
    const auto name = unit_.token_at(required->getLocation());
    std::size_t d = 0;
    int depth = 0;
    for (std::size_t i = name.value_or(unit_.tokens.size()) + 2; i < unit_.tokens.size(); ++i) {
      const std::string_view text = unit_.tokens[i].text;
      depth += text == "(" ? 1 : text == ")" ? -1 : 0;
      d += depth == 0 && text == "," ? 1U : 0U;
      if (depth < 0 || d == lengths.size()) return;
      if (depth > 0 || text != ",") lengths[d].text += text;
    }
  }

  void read_local_array(const clang::VarDecl& variable) {
    LocalArray array{.name = variable.getNameAsString(),
                     .bytes = bytes_of(variable.getType(), unit_.context)};
    clang::TypeLoc written = variable.getTypeSourceInfo()->getTypeLoc();
    for (const auto* level = unit_.context.getAsConstantArrayType(variable.getType());
         level != nullptr; level = unit_.context.getAsConstantArrayType(level->getElementType())) {
      Constant& length = array.lengths.emplace_back(Constant{level->getSize().getSExtValue()});
      length.text = std::to_string(length.value);
      const auto brackets = written.getUnqualifiedLoc().getAsAdjusted<clang::ArrayTypeLoc>();
      if (!brackets) continue;
      written = brackets.getElementLoc();
      const auto open = unit_.token_at(brackets.getLBracketLoc());
      const auto close = unit_.token_at(brackets.getRBracketLoc());
      if (open && close) length.text = unit_.text(*open + 1, *close - 1, "");
    }
    if (!array.lengths.empty()) facts_.local_arrays.push_back(std::move(array));
  }

  void read_call(const clang::CallExpr& call, const clang::FunctionDecl& callee) {
    const std::string name = callee.getNameAsString();
    facts_.calls.insert(name);
    if (const clang::FunctionDecl* definition = body_of(callee)) {
      if (reached_.insert(definition).second) pending_.push_back(definition);
      return;
    }
    const auto* known = std::ranges::find_if(kHazardousCalls, [&](const HazardousCall& hazardous) {
      return fnmatch(hazardous.pattern, name.c_str(), 0) == 0;
    });
    if (known != kHazardousCalls.end()) {
      note(known->kind, known->shown != nullptr ? known->shown : name, call.getBeginLoc());
    } else if (name.starts_with("__builtin_") && name.find("_read_") != std::string::npos) {
      note(Hazard::Kind::opaque, "compiler built-ins", call.getBeginLoc());
    } else if (!callee.isImplicit() && unit_.token_at(callee.getLocation())) {
      note(Hazard::Kind::opaque, "a function that the source does not define", call.getBeginLoc());
    }
    clang::Expr::EvalResult dimension;
    if (name.starts_with("get_") && name.ends_with("_id") && call.getNumArgs() == 1 &&
        call.getArg(0)->EvaluateAsInt(dimension, unit_.context)) {
      facts_.dimensions =
          std::max<std::size_t>(facts_.dimensions, dimension.Val.getInt().getLimitedValue(2) + 1);
    }
  }

  void read_statement(const clang::Stmt& statement) {
    const clang::SourceLocation location = statement.getBeginLoc();
    for (const clang::VarDecl* variable : variables_of(statement)) {
      if (variable->getType().isVolatileQualified())
        note(Hazard::Kind::order, "volatile", location);
      if (!is_local(variable->getType())) continue;
      note(Hazard::Kind::group, "local memory", location);
      read_local_array(*variable);
    }
    const auto* expression = dyn_cast<clang::Expr>(&statement);
    if (const clang::FunctionDecl* callee = callee_of(statement)) {
      read_call(llvm::cast<clang::CallExpr>(statement), *callee);
    } else if (isa<clang::AtomicExpr>(statement)) {
      note(Hazard::Kind::order, "atomics", location);
    } else if (isa<clang::AsmStmt>(statement)) {
      note(Hazard::Kind::opaque, "asm", location);
    } else if (isa<clang::BlockExpr, clang::CallExpr>(statement)) {
      note(Hazard::Kind::opaque, "a block", location);
    } else if (expression != nullptr && expression->getType().isVolatileQualified()) {
      note(Hazard::Kind::order, "volatile", location);
    }
  }

  /// From OpenCL C 2.0 on, a program can keep state between launches, outside any buffer.
  void read_program_variables() {
    const auto check = [&](const clang::VarDecl& variable) {
      const QualType type = unit_.context.getBaseElementType(variable.getType());
      if (variable.hasGlobalStorage() && !type.isConstQualified() && !type->isSamplerT() &&
          !is_local(type) && type.getAddressSpace() != clang::LangAS::opencl_constant)
        note(Hazard::Kind::state, "", variable.getLocation());
    };
    for (const clang::Decl* declaration : unit_.context.getTranslationUnitDecl()->decls()) {
      if (const auto* variable = dyn_cast<clang::VarDecl>(declaration)) check(*variable);
      walk(declaration->getBody(), [&](const clang::Stmt& statement) {
        for (const clang::VarDecl* variable : variables_of(statement)) check(*variable);
      });
    }
  }

  const Unit& unit_;
  const clang::FunctionDecl& kernel_;
  KernelFacts facts_;
  std::map<Hazard::Kind, Hazard> hazards_;
  std::set<const clang::FunctionDecl*> reached_{&kernel_};
  llvm::SmallVector<const clang::FunctionDecl*> pending_;
};

}  // namespace

KernelFacts read_declarations(const Unit& unit, const clang::FunctionDecl& kernel) {
  return DeclarationReader(unit, kernel).run();
}

}  // namespace ndtune::compiler
