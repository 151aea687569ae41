#pragma once

#include <string>
#include <vector>

#include "tuner/model/prototype.h"

namespace ndtune {

/// The new body of a rewritten kernel: the loops that call the old one, `ndtune_item`, in each
/// turn.
///
/// A GPU compiler overlaps the turns only if the kernel's own pointers are `restrict`. A caller may
/// still pass one buffer twice, so the body first finds out which are the same, and then reaches
/// each buffer through one pointer. OpenCL already forbids writing through sub-buffers that
/// overlap.
class TurnLoops {
 public:
  explicit TurnLoops(std::vector<Prototype::Parameter> parameters);
  TurnLoops(const TurnLoops&) = delete;
  TurnLoops& operator=(const TurnLoops&) = delete;
  ~TurnLoops() = default;

  /// The parameters that may be made `restrict`.
  [[nodiscard]] const std::vector<const Prototype::Parameter*>& buffers() const { return buffers_; }
  [[nodiscard]] std::string text() const;

 private:
  /// For each buffer, the one whose pointer it uses: itself or a later one.
  using Sharing = std::vector<std::size_t>;

  [[nodiscard]] std::vector<std::pair<std::size_t, std::size_t>> pairs() const;
  /// `pointers` stand for the buffers.
  [[nodiscard]] std::string call(const std::vector<std::string>& pointers) const;
  [[nodiscard]] std::string call(const Sharing& sharing) const;
  [[nodiscard]] std::vector<std::string> merged_pointers() const;

  std::vector<Prototype::Parameter> parameters_;
  std::vector<const Prototype::Parameter*> buffers_;  ///< the likely outputs last
};

}  // namespace ndtune
