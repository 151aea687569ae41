#pragma once

#include <utility>
#include <variant>

namespace ndtune {

template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

/// Calls the case for what the variant holds. An alternative with no case does not compile.
template <typename Variant, typename... Cases>
decltype(auto) match(Variant&& variant, Cases... cases) {
  return std::visit(Overloaded{std::move(cases)...}, std::forward<Variant>(variant));
}

}  // namespace ndtune
