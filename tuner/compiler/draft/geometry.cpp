#include "tuner/compiler/draft/geometry.h"

#include <algorithm>
#include <array>

#include "tuner/model/groups.h"

namespace ndtune::compiler {
namespace {

using Names = std::vector<std::string>;

constexpr std::array<std::string_view, 4> kUsualVariables{"n", "nx", "ny", "nz"};

bool sounds_like_extent(const std::string& parameter) {
  const std::string name = lowercase(parameter);
  const auto has = [&](std::string_view part) { return name.find(part) != std::string::npos; };
  return std::ranges::any_of(
             std::array{"size", "len", "count", "width", "height", "depth", "rows", "cols"}, has) ||
         std::ranges::count(std::array<std::string_view, 7>{"n", "m", "w", "h", "nx", "ny", "nz"},
                            name) > 0;
}

/// Whether the condition holds `symbol` below something that is made of names. Loop counters that
/// are added to the symbol only tighten that.
bool is_limit(Polynomial condition, const std::string& symbol) {
  std::erase_if(condition.terms, [](const auto& term) {
    return term.second < 0 && term.first.size() == 1 &&
           term.first.front().starts_with(kCounterMark);
  });
  const Polynomial step = condition.factor_of(symbol) * -1;
  return (step.constant().value_or(0) > 0 || is_named(step.sole_symbol())) &&
         std::ranges::all_of(condition.with(symbol, 0).symbols(), is_named);
}

/// The names in the highest positive term.
Names leading_names(const Polynomial& polynomial) {
  Names leading;
  for (const auto& [factors, coefficient] : polynomial.terms) {
    if (coefficient > 0 && factors.size() > leading.size() &&
        std::ranges::all_of(factors, is_named))
      leading = factors;
  }
  return leading;
}

class GeometryReader {
 public:
  explicit GeometryReader(const CompletedKernel& kernel)
      : kernel_(kernel), facts_(kernel.facts), bounds_(facts_.dimensions) {
    geometry_.dimensions.resize(facts_.dimensions);
    for (const Parameter& parameter : facts_.parameters) {
      const auto type = ElementType::parse(parameter.element);
      if (parameter.kind == Parameter::Kind::value && type && !type->is_real() &&
          type->width == 1 && type->scalar_bytes >= 4)
        scalars_.push_back(parameter.name);
    }
  }

  Geometry run() {
    for (std::size_t d = 0; d < bounds_.size(); ++d) geometry_.dimensions[d].local = local_of(d);
    square_the_group();
    for (Access access : facts_.accesses) {
      access.index = with_global_ids(access.index);
      for (Polynomial& condition : access.conditions) condition = with_global_ids(condition);
      geometry_.accesses.push_back(std::move(access));
    }
    geometry_.guarded = true;
    for (std::size_t d = 0; d < bounds_.size(); ++d) read_guard(d);
    for (const Access& access : geometry_.accesses) {
      if (facts_.is_buffer(access.base)) read_loops(access);
    }
    for (std::size_t d = 0; d < bounds_.size(); ++d) {
      if (bounds_[d].empty()) guess_bound(d);
    }
    name_variables();
    return std::move(geometry_);
  }

 private:
  [[nodiscard]] bool is_scalar(const std::string& name) const {
    return std::ranges::count(scalars_, name) > 0;
  }
  [[nodiscard]] bool may_be_size(const std::string& name) const {
    return is_scalar(name) || kernel_.macros.contains(name);
  }
  [[nodiscard]] bool is_taken(const std::string& name) const {
    return std::ranges::any_of(bounds_,
                               [&](const Names& b) { return std::ranges::count(b, name) > 0; });
  }

  [[nodiscard]] Polynomial length_of(const Constant& length) const {
    return kernel_.macros.contains(length.text) ? Polynomial::symbol(length.text) : length.value;
  }

  /// The attribute says it, or `group * length + local`, or a macro's array that the id indexes.
  [[nodiscard]] Polynomial local_of(std::size_t d) const {
    if (!facts_.required_group.empty()) return length_of(facts_.required_group[d]);
    const std::string id = id_symbol(Id::local, d);
    std::vector<Polynomial> tiles;
    for (const Access& access : facts_.accesses) {
      const auto array = std::ranges::find(facts_.local_arrays, access.base, &LocalArray::name);
      for (std::size_t i = 0; array != facts_.local_arrays.end() &&
                              i < std::min(access.subscripts.size(), array->lengths.size());
           ++i) {
        if (access.subscripts[i].index.sole_symbol() == id)
          tiles.push_back(length_of(array->lengths[i]));
      }
    }
    for (const Polynomial& tile : tiles) {
      if (!tile.constant()) return tile;
    }
    for (const Access& access : facts_.accesses) {
      const Polynomial step = access.index.factor_of(id_symbol(Id::group, d));
      if (access.index.factor_of(id) != 1) continue;
      const std::int64_t fixed = step.constant().value_or(0);
      if (kernel_.macros.contains(step.sole_symbol()) ||
          (fixed > 1 && fixed <= kLargestPortableGroup &&
           (tiles.empty() || std::ranges::count(tiles, step) > 0)))
        return step;
    }
    return 0;
  }

  /// Where only some lengths are set, those along which the kernel uses its local id match them.
  void square_the_group() {
    auto& dimensions = geometry_.dimensions;
    const auto tied = std::ranges::find_if(dimensions, [](const auto& d) { return d.local != 0; });
    for (std::size_t d = 0; tied != dimensions.end() && d < dimensions.size(); ++d) {
      const bool used = std::ranges::any_of(facts_.accesses, [&](const Access& access) {
        return access.index.has(id_symbol(Id::local, d));
      });
      if (dimensions[d].local == 0) dimensions[d].local = used ? tied->local : 1;
    }
  }

  [[nodiscard]] Polynomial with_global_ids(Polynomial index) const {
    for (std::size_t d = 0; d < bounds_.size(); ++d)
      index = with_global_id(index, d, geometry_.dimensions[d].local);
    return index;
  }

  /// Finds what the id is compared with, as in `i < n` or `i >= n - 1`.
  void read_guard(std::size_t d) {
    const std::string id = id_symbol(Id::global, d);
    for (const Polynomial& written : facts_.comparisons) {
      // `i <= n` is listed as its opposite.
      for (const Polynomial& side : {written, written * -1 - 1}) {
        const Polynomial condition = with_global_ids(side);
        const Names names = leading_names(condition);
        const bool guards =
            side == written || std::ranges::any_of(geometry_.accesses, [&](const Access& a) {
              return a.kind != Access::Kind::read &&
                     std::ranges::count(a.conditions, condition) > 0;
            });
        if (!guards || !bounds_[d].empty() || !is_limit(condition, id) ||
            !std::ranges::all_of(names, [&](const std::string& name) { return may_be_size(name); }))
          continue;
        const Polynomial step = condition.factor_of(id) * -1;
        if (names.empty() || !(step.constant() || kernel_.macros.contains(step.sole_symbol())))
          continue;
        bounds_[d] = names;
        geometry_.dimensions[d].per_item = step;
        // With `i <= n`, padding would add an item that works.
        geometry_.guarded = geometry_.guarded && condition.constant_term() < 0;
        geometry_.proven.insert(names.begin(), names.end());
      }
    }
    // Padding adds no group whose first item is out of range.
    const Polynomial is_first = Polynomial::symbol(id_symbol(Id::local, d)) * -1;
    const auto escapes = [&](const Access& access) {
      return std::ranges::count(access.conditions, is_first) == 0 &&
             facts_.is_buffer(access.base) && access.index.has(id) &&
             std::ranges::none_of(access.conditions,
                                  [&](const Polynomial& c) { return is_limit(c, id); });
    };
    geometry_.guarded = geometry_.guarded && !bounds_[d].empty() &&
                        std::ranges::none_of(geometry_.accesses, escapes);
  }

  /// Whether a loop starts at an id that no guard bounds, and so shares its work out among items.
  [[nodiscard]] bool strides_over_grid(const Access& access, const std::string& counter) const {
    for (std::size_t d = 0; d < bounds_.size(); ++d) {
      const Polynomial start =
          Polynomial::symbol(counter) - Polynomial::symbol(id_symbol(Id::global, d));
      if (bounds_[d].empty() && std::ranges::count(access.conditions, start) > 0) return true;
    }
    return false;
  }

  /// Whether some loop starts as far below 0 as this scalar says.
  [[nodiscard]] bool is_radius(const std::string& name) const {
    return std::ranges::any_of(geometry_.accesses, [&](const Access& access) {
      return std::ranges::any_of(access.conditions, [&](const Polynomial& condition) {
        return (condition - Polynomial::symbol(name)).sole_symbol().starts_with(kCounterMark);
      });
    });
  }

  /// Whether a loop ends at a constant, a radius, or a macro that is no size.
  [[nodiscard]] bool is_short(const Access& access, const std::string& counter) const {
    return std::ranges::any_of(access.conditions, [&](const Polynomial& condition) {
      return condition.factor_of(counter) == -1 &&
             std::ranges::all_of(
                 condition.with(counter, 0).symbols(), [&](const std::string& name) {
                   return is_scalar(name) ? is_radius(name)
                                          : kernel_.macros.contains(name) && !is_taken(name);
                 });
    });
  }

  /// A scalar that ends a loop over a buffer is a size too.
  void read_loops(const Access& access) {
    std::set<std::string> loops;
    for (const std::string& symbol : access.index.symbols()) {
      if (!loaded_from(symbol).empty()) geometry_.index_buffers.insert(loaded_from(symbol));
    }
    for (const Polynomial& condition : access.conditions) {
      for (const std::string& counter : condition.symbols()) {
        if (!counter.starts_with(kCounterMark) || condition.factor_of(counter) != -1 ||
            is_short(access, counter))
          continue;
        Names ends = leading_names(condition);
        std::erase_if(ends,
                      [&](const std::string& name) { return !is_scalar(name) && !is_taken(name); });
        bool grows = !ends.empty();
        for (const std::string& symbol : condition.symbols()) {
          if (loaded_from(symbol).empty() || !access.index.has(counter)) continue;
          geometry_.index_buffers.insert(loaded_from(symbol));
          grows = true;
        }
        if (grows && !strides_over_grid(access, counter)) loops.insert(counter);
        if (access.index.has(counter)) geometry_.proven.insert(ends.begin(), ends.end());
      }
    }
    geometry_.loops = std::max(geometry_.loops, loops.size());
  }

  /// The length of a row is the next dimension's stride. Otherwise a scalar's name has to tell.
  void guess_bound(std::size_t d) {
    for (const Access& access : geometry_.accesses) {
      if (d + 1 == bounds_.size() || access.index.factor_of(id_symbol(Id::global, d)) != 1)
        continue;
      const std::string stride = access.index.factor_of(id_symbol(Id::global, d + 1)).sole_symbol();
      if (may_be_size(stride) && !is_taken(stride)) bounds_[d] = {stride};
      if (!bounds_[d].empty()) return;
    }
    const auto spare = std::ranges::find_if(scalars_, [&](const std::string& name) {
      return sounds_like_extent(name) && !is_taken(name);
    });
    if (spare != scalars_.end()) bounds_[d] = {*spare};
  }

  /// A variable for a scalar or macro, or for nothing if `name` is empty.
  Polynomial variable_for(const std::string& name, std::string wanted) {
    if (geometry_.values.contains(name)) return geometry_.values.at(name);
    Names& variables = geometry_.variables;
    const auto is_used = [&] {
      return std::ranges::count(variables, wanted) > 0 ||
             std::ranges::count(std::array<std::string_view, 4>{"lx", "ly", "lz", "groups"},
                                wanted) > 0 ||
             (wanted != name && kernel_.macros.contains(wanted));
    };
    while (is_used()) wanted += '_';
    if (variables.size() < kMostSizeVariables) variables.push_back(wanted);
    const Polynomial variable = Polynomial::symbol(variables.back());
    if (!name.empty()) geometry_.values[name] = variable;
    return variable;
  }

  [[nodiscard]] bool is_stride(const std::string& name) const {
    return std::ranges::any_of(geometry_.accesses, [&](const Access& access) {
      return facts_.is_buffer(access.base) &&
             !std::ranges::all_of(access.index.factor_of(name).symbols(), is_named);
    });
  }

  /// Whether another scalar must stay below it, as a plane's number does below the depth.
  [[nodiscard]] bool bounds_a_scalar(const std::string& name) const {
    return std::ranges::any_of(facts_.comparisons, [&](const Polynomial& comparison) {
      return comparison.factor_of(name) == 1 &&
             std::ranges::any_of(
                 scalars_, [&](const std::string& other) { return is_limit(comparison, other); });
    });
  }

  void name_variables() {
    // Our usual names would be misleading beside scalars that have them.
    const bool own_names = std::ranges::any_of(scalars_, [&](const std::string& name) {
      return std::ranges::count(kUsualVariables, name) > 0 && geometry_.proven.contains(name);
    });
    for (std::size_t d = 0; d < bounds_.size(); ++d) {
      const std::string usual(kUsualVariables[bounds_.size() == 1 ? 0 : d + 1]);
      Polynomial& items = geometry_.dimensions[d].items =
          bounds_[d].empty() ? variable_for("", usual) : 1;
      for (const std::string& name : bounds_[d]) {
        const bool keeps_name = own_names || bounds_[d].size() > 1 || !is_scalar(name);
        items = items * variable_for(name, keeps_name ? name : usual);
      }
    }
    for (const std::string& name : scalars_) {
      if (is_radius(name)) continue;
      if (geometry_.proven.contains(name)) {
        variable_for(name, name);
      } else if (is_stride(name) || bounds_a_scalar(name) || sounds_like_extent(name)) {
        geometry_.values.try_emplace(name, Polynomial::symbol(geometry_.variables.front()));
      }
    }
  }

  const CompletedKernel& kernel_;
  const KernelFacts& facts_;
  Names scalars_;              ///< the whole numbers among the parameters that could hold a size
  std::vector<Names> bounds_;  ///< for each dimension, the names whose product is its length
  Geometry geometry_;
};

}  // namespace

bool Geometry::is_tied() const {
  return std::ranges::any_of(dimensions, [](const Dimension& d) { return d.local != 0; });
}

Geometry read_geometry(const CompletedKernel& kernel) { return GeometryReader(kernel).run(); }

}  // namespace ndtune::compiler
