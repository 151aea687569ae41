#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tuner/compiler/draft/index_bounds.h"
#include "tuner/compiler/draft/macros.h"

namespace ndtune::compiler {

/// The launch that a kernel's comparisons and indices suggest.
struct Geometry {
  struct Dimension {
    Polynomial items;         ///< over the size variables
    Polynomial per_item = 1;  ///< the launch needs one item for this many
    Polynomial local = 0;     ///< a constant or a macro that sets it; 0 if nothing does
  };

  std::vector<Dimension> dimensions;
  std::vector<std::string> variables;   ///< of the size
  Substitution values;                  ///< the size variable of each scalar or macro that has one
  std::set<std::string> proven;         ///< those of them that bound an id or a loop
  std::set<std::string> index_buffers;  ///< whose elements are indices or the ends of loops
  std::vector<Access> accesses;         ///< with the global id wherever they compute it
  bool guarded = false;
  std::size_t loops = 0;  ///< the deepest nest of loops whose length grows with the size

  [[nodiscard]] bool is_tied() const;
};

Geometry read_geometry(const CompletedKernel& kernel);

}  // namespace ndtune::compiler
