#pragma once

#include <set>
#include <string>
#include <vector>

#include "tuner/model/outline.h"

namespace ndtune {

/// Whether the items of a kernel compute the same however they are grouped and ordered, judged from
/// the text of all that the kernel could reach through functions and macros. In doubt, they do not.
struct Independence {
  Independence(const std::vector<Token>& tokens, const Outline& outline, const std::string& entry);

  /// Empty if they do. It names no more of the source than OpenCL's own words, so it may be public.
  std::string objection;
  /// Whether the way that they are grouped could matter.
  bool uses_group = false;
  /// The functions of the whole file, kernels too, that ask for their global id or size.
  std::set<std::string> askers;
};

}  // namespace ndtune
