#pragma once
#include <cstdlib>
#define KNOB(name, value)                                                                       \
  ([] {                                                                                         \
    static const float v = getenv("K_" name) ? (float)atof(getenv("K_" name)) : (float)(value); \
    return v;                                                                                   \
  }())
