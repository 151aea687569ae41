#include "tuner/exchange/json_stream.h"

#include <algorithm>

#include "tuner/base/error.h"

namespace ndtune {
namespace {

class Builder : public nlohmann::json_sax<Json> {
 public:
  Builder(const JsonStream& stream, const std::istream& input)
      : stream_(stream), rules_{stream.origin}, input_(input) {}

  Json take_head() { return std::move(head_); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(number_integer_t value) override { return add(value); }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& /*text*/) override { return add(value); }
  bool string(string_t& value) override { return add(std::move(value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return add(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return add(Json::array()); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    key_ = std::move(name);
    if (open_.size() == 1) {
      member_ = key_;
      is_long_ = std::ranges::count(stream_.long_members, member_) > 0;
      if (const auto needs = stream_.needs.find(member_); needs != stream_.needs.end()) {
        for (const std::string& other : needs->second) is_long_ = is_long_ && head_.contains(other);
      }
      pieces_ = 0;
    }
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    if (input_.eof() && is_long_ && member_ == stream_.open_member) return false;
    rules_.reject_syntax(error);
  }

 private:
  [[nodiscard]] bool between_pieces() const { return is_long_ && open_.size() == 2; }

  Json& place(Json value) {
    if (open_.empty()) {
      if (!value.is_object()) fail("{}: must be a JSON object in {{ }}", stream_.origin);
      return head_ = std::move(value);
    }
    if (between_pieces()) {
      values_before_piece_ = values_;
      return piece_ = std::move(value);
    }
    if (open_.back()->is_array()) return open_.back()->emplace_back(std::move(value));
    auto& object = open_.back()->get_ref<Json::object_t&>();
    if (object.size() == object.capacity()) grow(object);
    const auto [member, fresh] = object.emplace(key_, std::move(value));
    rules_.check_key(key_, !fresh, object.size());
    return member->second;
  }

  /// Left to itself, it would copy every member, whose keys are constant.
  static void grow(Json::object_t& object) {
    Json::object_t larger;
    larger.reserve(std::max<std::size_t>(6, 2 * object.size()));
    for (auto& [name, value] : object) larger.emplace_back(name, std::move(value));
    object.swap(larger);
  }

  bool add(Json value) {
    if (value.is_structured()) rules_.check_depth(open_.size());
    open_.push_back(&place(std::move(value)));
    if (++values_ > stream_.most_values) {
      fail(Fault::too_large, "{}: {} has an entry with more than {} values; split it",
           stream_.origin, quote(member_), stream_.most_values);
    }
    return open_.back()->is_structured() || leave();
  }

  bool leave() {
    open_.pop_back();
    if (!between_pieces()) return true;
    const std::string path = fmt::format("{}[{}]", member_, pieces_++);
    stream_.on_piece(member_, Field(piece_, stream_.origin, path), head_);
    values_ = values_before_piece_;
    return true;
  }

  const JsonStream& stream_;
  JsonRules rules_;
  const std::istream& input_;
  Json head_;
  Json piece_;
  std::vector<Json*> open_;
  std::string key_;
  std::string member_;
  bool is_long_ = false;
  std::size_t pieces_ = 0;
  std::size_t values_ = 0;
  std::size_t values_before_piece_ = 0;
};

class TextBuffer : public std::streambuf {
 public:
  explicit TextBuffer(std::string_view text) {
    char* begin = const_cast<char*>(text.data());  // it is only read
    setg(begin, begin, begin + text.size());
  }
};

}  // namespace

Json JsonStream::read(std::istream& input) const {
  Builder builder(*this, input);
  Json::sax_parse(input, &builder, Json::input_format_t::json, true, /*ignore_comments=*/true);
  Json head = builder.take_head();
  const Field root(head, origin);
  for (const auto& [member, others] : needs) {
    const auto held = root.find(member);
    for (const Field& piece : held ? held->items() : std::vector<Field>{})
      on_piece(member, piece, head);
  }
  return head;
}

Json JsonStream::read(std::string_view text) const {
  TextBuffer buffer(text);
  std::istream input(&buffer);
  return read(input);
}

}  // namespace ndtune
