#include "tuner/base/npy.h"

#include <cstring>

#include "tuner/base/error.h"
#include "tuner/base/text.h"

namespace ndtune {
namespace {

/// What stands between `open` and `close` after `key` in the header, a Python dictionary.
std::string_view entry(std::string_view header, std::string_view key, char open, char close) {
  const auto at = header.find(key);
  const auto first = at == std::string_view::npos ? at : header.find(open, at + key.size());
  const auto last = first == std::string_view::npos ? first : header.find(close, first + 1);
  return last == std::string_view::npos ? "?" : header.substr(first + 1, last - first - 1);
}

std::string description_of(ElementType type) {
  return fmt::format("{}{}{}", type.scalar_bytes == 1 ? '|' : '<', static_cast<char>(type.kind),
                     type.scalar_bytes);
}

}  // namespace

std::string npy_header(ElementType type, std::size_t scalars) {
  constexpr std::size_t kLength = 118;  // the data then starts at byte 128
  const std::string entries = fmt::format(
      "{{'descr': '{}', 'fortran_order': False, 'shape': ({},), }}", description_of(type), scalars);
  return fmt::format("\x93NUMPY\1{0}{1:c}{0}{2:<{3}}\n", '\0', kLength, entries, kLength - 1);
}

std::string_view npy_data(std::string_view file, std::string_view name, ElementType type) {
  if (file.size() < 12 || !file.starts_with("\x93NUMPY")) {
    fail("{} is not a .npy file; write it with numpy.save", name);
  }
  const std::size_t length_bytes = file[6] == 1 ? 2 : 4;
  std::uint32_t length = 0;
  std::memcpy(&length, file.data() + 8, length_bytes);
  const std::string_view header = file.substr(8 + length_bytes, length);
  const std::string_view data = file.substr(8 + length_bytes + header.size());

  const std::string wanted = description_of(type);
  if (const auto found = entry(header, "'descr'", '\'', '\''); found != wanted) {
    fail("{} holds {} but the argument is {}; save it with astype(\"{}\")", name, quote(found),
         type.name(), wanted);
  }
  if (trim(entry(header, "'fortran_order'", ':', ',')) != "False") {
    fail("{} is in Fortran order; save numpy.ascontiguousarray of it", name);
  }
  std::int64_t bytes = type.scalar_bytes;
  for (const std::string_view extent : split(entry(header, "'shape'", '(', ')'), ',')) {
    if (trim(extent).empty()) continue;
    const std::int64_t count = parse_integer(trim(extent)).value_or(-1);
    if (count < 0 || __builtin_mul_overflow(bytes, count, &bytes)) {
      fail("{} has an unreadable shape; save it again", name);
    }
  }
  if (bytes != std::ssize(data)) {
    fail("{} has {} bytes of data where its shape needs {}; save it again", name, data.size(),
         bytes);
  }
  return data;
}

}  // namespace ndtune
