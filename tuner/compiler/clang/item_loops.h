#pragma once

#include <string>
#include <vector>

namespace ndtune::compiler {

/// The new body of a coarsened kernel: the loops that call the old one, `ndtune_item`, for each
/// logical item.
///
/// A GPU compiler overlaps the items only if the kernel's own pointers are `restrict`. A caller may
/// still pass one buffer twice, so the body first finds out which are the same, and then reaches
/// each buffer through one pointer. OpenCL already forbids writing through sub-buffers that
/// overlap.
class ItemLoops {
 public:
  struct Parameter {
    std::string name;
    bool is_global = false;  ///< a pointer to global memory that can be made `restrict`
    bool is_const = false;
    bool may_alias = false;  ///< one that cannot
  };

  explicit ItemLoops(std::vector<Parameter> parameters);
  ItemLoops(const ItemLoops&) = delete;
  ItemLoops& operator=(const ItemLoops&) = delete;
  ~ItemLoops() = default;

  /// Whether that parameter may be made `restrict`.
  [[nodiscard]] bool tells_apart(const std::string& name) const;
  [[nodiscard]] std::string text() const;

 private:
  /// For each buffer, the one whose pointer it uses: itself or a later one.
  using Sharing = std::vector<std::size_t>;

  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> pairs() const;
  /// `pointers` stand for the buffers.
  [[nodiscard]] std::string call(const std::vector<std::string>& pointers) const;
  [[nodiscard]] std::string call(const Sharing& sharing) const;
  [[nodiscard]] std::vector<std::string> merged_pointers() const;

  std::vector<Parameter> parameters_;
  std::vector<const Parameter*> buffers_;  ///< the likely outputs last
};

}  // namespace ndtune::compiler
