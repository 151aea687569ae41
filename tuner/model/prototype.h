#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuner/model/manifest.h"
#include "tuner/model/outline.h"

namespace ndtune {

/// A kernel function's definition, as far as its text tells without a compiler.
struct Prototype {
  enum class Kind : std::uint8_t { scalar, buffer, local };
  struct Parameter {
    std::string name;
    std::string type_name;
    std::optional<ElementType> type;  ///< empty for a struct, an image or a macro that is not plain
    Prototype::Kind kind = Prototype::Kind::scalar;
    std::size_t name_token = 0;
    int stars = 0;
    bool is_global = false;
    bool is_const = false;
    bool restricted = false;
  };

  std::string name;
  std::vector<Parameter> parameters;
  std::vector<Token> body;
};

/// Follows `typedef` and `#define` where they simply rename a type.
std::vector<Prototype> find_kernels(const std::vector<Token>& tokens);
std::vector<Prototype::Parameter> read_parameters(const std::vector<Token>& tokens,
                                                  const Outline::Function& function);

}  // namespace ndtune
