// An OpenCL driver that takes down whatever loads it.

#include <cstdlib>

namespace {
__attribute__((constructor)) void crash() { std::abort(); }
}  // namespace
