#include "tuner/executor/protocol/wire.h"

#include <array>
#include <stdexcept>
#include <utility>

#include "tuner/executor/protocol/fields.h"
#include "tuner/model/settings.h"

namespace ndtune::protocol {
namespace {

/// The names of Request's alternatives, in their order.
constexpr std::array kOperations{
    "loader", "enumerate", "probe_macros",   "open",   "load",  "unload", "warm_up",
    "build",  "establish", "poison_outputs", "repeat", "check", "time",   "simulate"};
static_assert(kOperations.size() == std::variant_size_v<Request>);

const Manifest& manifest_of(const KernelPackage* loaded) {
  if (loaded == nullptr) throw std::runtime_error("a worker has no kernel loaded");
  return loaded->kernel.manifest;
}

/// Puts the members that `fields` lists into a JSON object.
struct Writer {
  const KernelPackage* loaded = nullptr;
  Json object = Json::object();

  Writer& operator()(const char* name, auto& member) {
    object[name] = write(member);
    return *this;
  }

  [[nodiscard]] Json write(Size& size) const { return write_size(size, manifest_of(loaded)); }
  [[nodiscard]] Json write(Config& config) const {
    return write_config(config, manifest_of(loaded));
  }
  static Json write(Device& device) { return write_device(device); }
  static Json write(Seconds& time) { return time.count(); }
  static Json write(Package& package) {
    Json kernel = write_kernel(package->kernel, true);
    package->variants.write(kernel, package->kernel.source, /*in_clear=*/true);
    return {{"kernel", std::move(kernel)}, {"data", package->data}};
  }

  template <typename Item>
  [[nodiscard]] Json write(std::vector<Item>& items) const {
    Json list = Json::array();
    for (Item& item : items) list.push_back(write(item));
    return list;
  }

  template <typename Value>
  [[nodiscard]] Json write(Value& value) const {
    if constexpr (requires(Writer& writer) { fields(writer, value); }) {
      Writer inner{loaded};
      fields(inner, value);
      return std::move(inner.object);
    } else {
      return value;
    }
  }
};

/// Takes the members that `fields` lists from a JSON object.
struct Reader {
  const KernelPackage* loaded = nullptr;
  Field object;

  Reader& operator()(const char* name, auto& member) {
    read(object[name], member);
    return *this;
  }

  void read(const Field& field, Size& size) const { size = read_size(field, manifest_of(loaded)); }
  void read(const Field& field, Config& config) const {
    config = read_config(field, manifest_of(loaded));
  }
  static void read(const Field& field, Device& device) { device = read_device(field); }
  static void read(const Field& field, Seconds& time) { time = Seconds(field.number()); }
  static void read(const Field& field, Package& package) {
    package = std::make_shared<const KernelPackage>(
        KernelPackage{read_kernel(field["kernel"]), field["data"].json().get<DataFiles>(),
                      VariantSources::read(field["kernel"], {})});
  }

  template <typename Item>
  void read(const Field& field, std::vector<Item>& items) const {
    for (const Field& item : field.items()) read(item, items.emplace_back());
  }

  template <typename Value>
  void read(const Field& field, Value& value) const {
    if constexpr (requires(Reader& reader) { fields(reader, value); }) {
      Reader inner{loaded, field};
      fields(inner, value);
    } else {
      value = field.json().get<Value>();
    }
  }
};

/// `message` is a Request or a Reply.
Json write_message(auto& message, const KernelPackage* loaded) {
  Writer writer{loaded};
  std::visit([&](auto& alternative) { fields(writer, alternative); }, message);
  return std::move(writer.object);
}

template <typename Message>
Message read_as_reply(const Json& json) {
  Message message{};
  Reader reader{nullptr, Field(json, "a worker's reply")};
  fields(reader, message);
  return message;
}

template <std::size_t... Index>
Request blank_request(std::size_t index, std::index_sequence<Index...> /*all*/) {
  return std::array{Request(std::in_place_index<Index>)...}.at(index);
}

}  // namespace

void RequestCodec::note_kernel(const Request& request) {
  if (const auto* open = std::get_if<Open>(&request)) loaded_ = open->package;
  if (const auto* load = std::get_if<Load>(&request)) loaded_ = load->package;
  if (std::holds_alternative<Unload>(request)) loaded_.reset();
}

Json RequestCodec::write(Request request) {
  Json message = write_message(request, loaded_.get());
  message["op"] = kOperations.at(request.index());
  note_kernel(request);
  return message;
}

Request RequestCodec::read(const Json& message) {
  Reader reader{loaded_.get(), Field(message, "a worker's request")};
  const std::string& operation = reader.object["op"].text();
  std::size_t index = 0;
  while (index < kOperations.size() && operation != kOperations.at(index)) ++index;
  if (index == kOperations.size())
    throw std::runtime_error("a worker has no operation " + quote(operation));
  Request request = blank_request(index, std::make_index_sequence<kOperations.size()>());
  std::visit([&](auto& alternative) { fields(reader, alternative); }, request);
  note_kernel(request);
  return request;
}

Json respond(RequestCodec& codec, const Json& message,
             const std::function<Reply(const Request&)>& handle) {
  Reply reply;
  try {
    reply = handle(codec.read(message));
  } catch (const std::exception& error) {
    reply = Fault{error.what()};
  }
  return write_message(reply, nullptr);
}

std::optional<Fault> read_fault(const Json& message) {
  if (!message.contains("fault")) return std::nullopt;
  return read_as_reply<Fault>(message);
}

Reply read_reply(const Json& message, const Request& request) {
  return std::visit(
      [&]<typename Asked>(const Asked&) -> Reply {
        return read_as_reply<typename Asked::Reply>(message);
      },
      request);
}

}  // namespace ndtune::protocol
