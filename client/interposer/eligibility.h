#pragma once

#include "client/interposer/objects.h"
#include "tuner/compiler/protocol/facts.h"

namespace ndtune::interposer {

/// Throws LeftAlone unless the kernel's source, options and geometry say that another launch would
/// mean the same. Agreement on recorded data cannot show that.
compiler::KernelFacts require_eligible(const Geometry& geometry, const KernelState& kernel,
                                       const std::string& entry);

}  // namespace ndtune::interposer
