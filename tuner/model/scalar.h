#pragma once

#include <cstdint>
#include <vector>

#include "tuner/model/manifest.h"

namespace ndtune {

/// A number under the bindings of a legal plan: as a real, and as the bits of an integer.
double real_value(const Number& number, const Bindings& bindings);
std::uint64_t integer_bits(const Number& number, const Bindings& bindings);

/// The bits of the real scalar of `type` that is closest to `value`.
std::uint64_t real_bits(double value, ElementType type);

/// The bytes that `clSetKernelArg` takes for a scalar argument.
std::vector<std::uint8_t> encode_scalar(const ScalarArg& arg, const Bindings& bindings);

/// The scalar of `type` that starts at `bytes`. A long double holds each of them exactly.
long double decode_scalar(const void* bytes, ElementType type);

}  // namespace ndtune
