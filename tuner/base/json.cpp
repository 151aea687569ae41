#include "tuner/base/json.h"

#include <algorithm>
#include <set>

#include "tuner/base/error.h"

namespace ndtune {
namespace {

/// Checks a document's shape before it is built. A parser callback could do the same, but takes
/// quadratic time on long arrays of objects.
class ShapeCheck : public nlohmann::json_sax<Json> {
 public:
  ShapeCheck(std::string_view origin, std::size_t most_values)
      : rules_{origin}, most_values_(most_values) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool start_object(std::size_t /*size*/) override { return enter(); }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    const bool fresh = keys_.back().insert(name).second;
    rules_.check_key(name, !fresh, keys_.back().size());
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    rules_.reject_syntax(error);
  }

 private:
  bool count() {
    if (++values_ > most_values_)
      fail(Fault::too_large, "{}: there are more than {} values", rules_.origin, most_values_);
    return true;
  }

  bool enter() {
    rules_.check_depth(keys_.size());
    keys_.emplace_back();
    return count();
  }
  bool leave() {
    keys_.pop_back();
    return true;
  }

  JsonRules rules_;
  std::size_t most_values_;
  std::size_t values_ = 0;
  std::vector<std::set<std::string>> keys_;
};

}  // namespace

void JsonRules::check_depth(std::size_t depth) const {
  constexpr std::size_t kDeepest = 32;
  if (depth >= kDeepest)
    fail(Fault::too_large, "{}: JSON is nested more than {} levels deep", origin, kDeepest);
}

void JsonRules::check_key(std::string_view name, bool repeated, std::size_t keys) const {
  constexpr std::size_t kMostKeys = 1024;
  if (repeated) fail("{}: the key {} appears twice in one object; keep one", origin, quote(name));
  if (keys > kMostKeys)
    fail(Fault::too_large, "{}: an object has more than {} keys", origin, kMostKeys);
}

void JsonRules::reject_syntax(const Json::exception& error) const {
  const std::string_view message = error.what();
  fail("{}: not valid UTF-8 JSON: {}", origin, message.substr(message.find("] ") + 2, 300));
}

Json parse_json(std::string_view text, std::string_view origin, std::size_t most_values) {
  ShapeCheck check(origin, most_values);
  Json::sax_parse(text, &check, Json::input_format_t::json, true, /*ignore_comments=*/true);
  return Json::parse(text, nullptr, true, /*ignore_comments=*/true);
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

void Field::reject(std::string_view problem) const {
  fail("{}: {}{}{}", origin_, path_, path_.empty() ? "" : ": ", problem);
}

void Field::expect(bool holds, std::string_view kind) const {
  if (holds) return;
  reject(fmt::format("must be {}, not {}", kind,
                     value_->is_structured() ? fmt::format("an {}", value_->type_name())
                                             : dump_json(*value_).substr(0, 80)));
}

Field Field::child(const std::string& key, const Json& value) const {
  return {value, origin_, path_.empty() ? key : path_ + "." + key};
}

void Field::allow(const std::vector<std::string>& known) const {
  expect(value_->is_object(), "an object");
  for (const auto& member : value_->items()) {
    if (std::ranges::find(known, member.key()) == known.end()) {
      reject(
          fmt::format("unknown field {}; {}", quote(member.key()), suggest(member.key(), known)));
    }
  }
}

std::optional<Field> Field::find(const std::string& key) const {
  expect(value_->is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return child(key, *found);
}

Field Field::operator[](const std::string& key) const {
  auto found = find(key);
  if (!found) reject(fmt::format("the field \"{}\" is missing; add it", key));
  return std::move(*found);
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  expect(value_->is_object(), "an object");
  std::vector<std::pair<std::string, Field>> result;
  for (const auto& member : value_->items()) {
    result.emplace_back(member.key(), child(member.key(), member.value()));
  }
  return result;
}

std::vector<Field> Field::items(std::size_t least, std::size_t most) const {
  expect(value_->is_array(), "a list in [ ]");
  const std::size_t count = value_->size();
  if (count < least) reject(fmt::format("has {} entries and needs at least {}", count, least));
  if (count > most) reject(fmt::format("has {} entries and takes at most {}", count, most));
  std::vector<Field> result;
  result.reserve(count);
  for (const Json& item : *value_) {
    result.emplace_back(item, origin_, fmt::format("{}[{}]", path_, result.size()));
  }
  return result;
}

const std::string& Field::text() const {
  expect(value_->is_string(), "text in quotes");
  return value_->get_ref<const std::string&>();
}

bool Field::boolean() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

double Field::number() const {
  expect(value_->is_number(), "a number");
  return value_->get<double>();
}

std::int64_t Field::integer(std::int64_t least, std::int64_t most) const {
  std::optional<std::int64_t> value;
  if (value_->is_number_float() || value_->is_number_unsigned()) {
    value = parse_integer(value_->dump());
  } else if (value_->is_number_integer()) {
    value = value_->get<std::int64_t>();
  }
  expect(value.has_value(), "a whole number that fits 64 bits");
  const std::int64_t result = value.value_or(0);
  if (result < least) reject(fmt::format("must be at least {}, not {}", least, result));
  if (result > most) reject(fmt::format("must be at most {}, not {}", most, result));
  return result;
}

Seconds Field::duration() const {
  const std::string written = value_->is_number() ? value_->dump() : text();
  try {
    return parse_duration(written);
  } catch (const InputError& error) {
    reject(error.what());
  }
}

std::size_t Field::choice(const std::vector<std::string>& names) const {
  const auto found = std::ranges::find(names, text());
  if (found == names.end()) {
    reject(fmt::format("unknown value {}; {}", quote(text()), suggest(text(), names)));
  }
  return static_cast<std::size_t>(found - names.begin());
}

std::string Field::text_or(const std::string& key, const std::string& fallback) const {
  const auto found = find(key);
  return found ? found->text() : fallback;
}

bool Field::flag(const std::string& key) const {
  const auto found = find(key);
  return found && found->boolean();
}

}  // namespace ndtune
