#pragma once

#include <string>
#include <string_view>

#include "tuner/base/element_type.h"

namespace ndtune {

/// The scalars of a NumPy `.npy` file, as a view into `file`, in the order in which they are
/// stored. Throws InputError, naming `name`, unless they are little-endian, in C order and of
/// `type`.
std::string_view npy_data(std::string_view file, std::string_view name, ElementType type);

/// What stands before that many scalars in such a file.
std::string npy_header(ElementType type, std::size_t scalars);

}  // namespace ndtune
