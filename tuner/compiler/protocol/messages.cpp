#include "tuner/compiler/protocol/messages.h"

namespace ndtune::compiler {

template <typename T>
concept HasFields = requires(T value) { value.fields(); };

}  // namespace ndtune::compiler

/// A struct travels as the list of its fields.
template <ndtune::compiler::HasFields T>
struct nlohmann::adl_serializer<T> {
  static void to_json(ndtune::Json& json, const T& value) {
    json = ndtune::Json::array();
    std::apply([&](const auto&... field) { (json.emplace_back(field), ...); },
               const_cast<T&>(value).fields());
  }
  static void from_json(const ndtune::Json& json, T& value) {
    std::size_t next = 0;
    std::apply([&](auto&... field) { (json.at(next++).get_to(field), ...); }, value.fields());
  }
};

namespace ndtune::compiler {
namespace {

template <typename Variant>
Json write_alternative(const Variant& variant) {
  return {{"version", NDTUNE_VERSION},
          {"kind", variant.index()},
          {"body", std::visit([](const auto& body) { return Json(body); }, variant)}};
}

template <typename Variant, std::size_t Kind = 0>
Variant read_alternative(const Json& message) {
  if (message.at("version") != NDTUNE_VERSION)
    throw std::runtime_error("ndtune has been upgraded since this process began; restart it");
  if constexpr (Kind == std::variant_size_v<Variant>) {
    throw std::runtime_error("unknown operation " + message.at("kind").dump());
  } else {
    if (message.at("kind") != Kind) return read_alternative<Variant, Kind + 1>(message);
    return message.at("body").get<std::variant_alternative_t<Kind, Variant>>();
  }
}

}  // namespace

Json write_request(const Request& request) { return write_alternative(request); }
Request read_request(const Json& message) { return read_alternative<Request>(message); }
Json write_response(const Response& response) { return write_alternative(response); }
Response read_response(const Json& message) { return read_alternative<Response>(message); }
Json write_file_text(const FileText& file) { return {{"body", file}}; }
FileText read_file_text(const Json& message) { return message.at("body").get<FileText>(); }

}  // namespace ndtune::compiler
