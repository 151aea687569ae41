#pragma once

#include <nlohmann/json.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tuner/base/text.h"

namespace ndtune {

/// Keeps the order of keys, because the order of params and size variables is the user's.
using Json = nlohmann::ordered_json;

/// What every reader of JSON refuses. Each check throws InputError, naming `origin`.
struct JsonRules {
  std::string_view origin;

  /// For an object or array inside `depth` others.
  void check_depth(std::size_t depth) const;
  /// For a key whose object now has `keys` distinct ones.
  void check_key(std::string_view name, bool repeated, std::size_t keys) const;
  [[noreturn]] void reject_syntax(const Json::exception& error) const;
};

/// Parses JSON that may hold comments and a BOM, under `JsonRules`.
Json parse_json(std::string_view text, std::string_view origin, std::size_t most_values = SIZE_MAX);

/// An empty object with room for `members`. An object copies all its members whenever it grows.
inline Json object_with_room(std::size_t members) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(members);
  return json;
}

/// Never throws on invalid UTF-8, which build logs hold.
std::string dump_json(const Json& value, int indent = -1);

/// A view of one value of a user's document that knows its path, so that every error names it.
/// No conversion is silent. Accessors throw InputError. The document must outlive the view.
class Field {
 public:
  Field(const Json& value, std::string origin, std::string path = {})
      : value_(&value), origin_(std::move(origin)), path_(std::move(path)) {}

  [[nodiscard]] const Json& json() const { return *value_; }
  [[noreturn]] void reject(std::string_view problem) const;
  /// A view of another value, whose errors name this one's path.
  [[nodiscard]] Field standing_for(const Json& value) const { return {value, origin_, path_}; }

  /// Requires an object with no keys but `known`.
  void allow(const std::vector<std::string>& known) const;
  /// A null member counts as absent.
  [[nodiscard]] std::optional<Field> find(const std::string& key) const;
  [[nodiscard]] Field operator[](const std::string& key) const;
  [[nodiscard]] std::vector<std::pair<std::string, Field>> members() const;
  [[nodiscard]] std::vector<Field> items(std::size_t least = 0, std::size_t most = SIZE_MAX) const;

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::int64_t integer(std::int64_t least = INT64_MIN,
                                     std::int64_t most = INT64_MAX) const;
  [[nodiscard]] Seconds duration() const;
  /// The index of this text among `names`.
  [[nodiscard]] std::size_t choice(const std::vector<std::string>& names) const;

  [[nodiscard]] std::string text_or(const std::string& key, const std::string& fallback) const;
  [[nodiscard]] bool flag(const std::string& key) const;

 private:
  [[nodiscard]] Field child(const std::string& key, const Json& value) const;
  void expect(bool holds, std::string_view kind) const;

  const Json* value_;
  std::string origin_;
  std::string path_;
};

}  // namespace ndtune
