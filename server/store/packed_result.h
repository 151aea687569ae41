#pragma once

#include <string>
#include <string_view>

#include "tuner/model/result.h"

namespace ndtune {

// A result in about a sixth of the memory that it takes as a struct. The form lives only in memory.

std::string pack(Result result);
/// `bytes` must start with what `pack` gave.
Result unpack(const char* bytes);

}  // namespace ndtune
