#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tuner/base/json.h"
#include "tuner/model/arguments.h"
#include "tuner/model/variant.h"

namespace ndtune {

inline constexpr std::size_t kMostSizeVariables = 8;
inline constexpr std::size_t kMostStages = 8;
inline constexpr std::size_t kMostArgs = 128;

/// A value for each size variable, in the manifest's order.
using Size = std::vector<std::int64_t>;

/// One point of a kernel's tuning space.
struct Config {
  std::vector<std::int64_t> params;  ///< in the manifest's order
  std::optional<Extent> local;       ///< empty: the driver chooses, or the manifest ties it
  Variant variant = {};

  [[nodiscard]] bool is_own_source() const { return variant.source == kOwnSource; }
  auto operator<=>(const Config&) const = default;
};

struct Param {
  std::string name;
  std::vector<std::int64_t> values;  ///< the first is the default
  bool compiled = true;              ///< false if the source never uses it
};

/// One kernel function's launch. A manifest without `stages` has one.
struct Stage {
  std::string entry;
  std::vector<Expression> global;
  std::vector<Expression> local;  ///< empty unless tied
  bool guarded = false;
  std::vector<std::size_t> args;  ///< indices into Manifest::args
};

/// What a kernel's source says about its work-groups.
struct GroupUse {
  std::vector<bool> stages;         ///< for each, whether its result can depend on them
  bool fixed_arrays = false;        ///< the first stage declares `__local` arrays
  std::vector<Extent> likely = {};  ///< the groups that it seems written for, likeliest first
  bool bounded = false;             ///< its arrays leave no room for a group beyond the likeliest
  bool scatters =
      false;  ///< without atomics, it adds to elements of a buffer whose index is no polynomial
  bool hidden_ids = false;  ///< it can get its ids in other ways than by the usual calls
  bool collective = false;  ///< it may use functions that see the true order within a group

  [[nodiscard]] bool matters_in(std::size_t stage) const {
    return stage < stages.size() && stages[stage];
  }
  [[nodiscard]] bool any() const { return std::ranges::count(stages, true) > 0; }
};

/// What `ndtune init` guessed, and the user has neither changed nor confirmed.
struct Guesses {
  bool global = false;  ///< how many items the kernel needs
  bool scalar = false;  ///< the value of a whole number
  bool count = false;   ///< that of a buffer which follows the local size
};

/// How to launch and check a kernel. docs/manifest.md gives the meaning of each field.
struct Manifest {
  std::string name;
  std::string options;
  std::vector<std::string> size_variables;
  std::vector<Size> sizes;
  std::vector<Param> params;
  std::vector<Expression> constraints;
  std::vector<Arg> args;
  std::vector<std::vector<Arg>> datasets;  ///< each stands in for `args` at the first size
  std::vector<Stage> stages;
  Config reference;
  bool names_reference_params = false;
  GroupUse groups;
  Guesses guessed;
  VariableSet macro_sizes = 0;  ///< the size variables that are passed as -D
  bool warm_cache = false;
  bool public_source = false;
  bool rewrite = true;
  bool captured = false;     ///< it holds an app's own data
  bool needs_local = false;  ///< some expression uses lx, ly, lz or groups

  /// Variables are bound in this order: sizes, params, lx, ly, lz, groups.
  [[nodiscard]] std::vector<std::string> variables() const;
  [[nodiscard]] std::size_t param_slot(std::size_t i) const { return size_variables.size() + i; }
  [[nodiscard]] std::size_t local_slot(std::size_t d) const {
    return param_slot(params.size()) + d;
  }
  [[nodiscard]] std::size_t groups_slot() const { return local_slot(3); }
  /// The variables from `slot` on.
  static VariableSet from_slot(std::size_t slot) { return ~VariableSet{0} << slot; }

  /// Whether an expression's value can differ between configurations at one size.
  [[nodiscard]] bool varies(const Expression& e) const {
    return (e.uses() & from_slot(param_slot(0))) != 0;
  }
  /// Whether a caller must take the argument's count or value from the answer.
  [[nodiscard]] bool follows_settings(const Arg& arg) const;
  /// Whether a file gives the right contents of some buffer.
  [[nodiscard]] bool has_expected_output() const;
  [[nodiscard]] std::size_t dimensions() const { return stages.front().global.size(); }
  [[nodiscard]] bool searches_local() const { return stages.front().local.empty(); }
  /// Whether a stage is launched with the searched local size.
  [[nodiscard]] bool takes_searched_local(const Stage& stage) const {
    return searches_local() && stage.local.empty() && stage.global.size() == dimensions();
  }
  /// Whether the searched local size could change the result.
  [[nodiscard]] bool group_matters() const;
  /// Whether the driver may not choose the local size.
  [[nodiscard]] bool needs_group() const { return needs_local || group_matters(); }
  [[nodiscard]] bool is_macro(std::size_t size_variable) const {
    return (macro_sizes >> size_variable & 1) != 0;
  }
};

/// Reads everything in a manifest but its source. Throws InputError, naming the field and the fix.
Manifest read_manifest(const Field& root);

}  // namespace ndtune
