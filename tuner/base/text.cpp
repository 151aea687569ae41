#include "tuner/base/text.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ctime>
#include <numeric>

#include "tuner/base/error.h"

namespace ndtune {
namespace {

constexpr std::size_t kLongestQuote = 80;

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 0; j < b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, row[j] + 1, row[j + 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r\n") - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

std::string quote(std::string_view text) {
  return fmt::format("\"{}{}\"", text.substr(0, kLongestQuote),
                     text.size() > kLongestQuote ? "..." : "");
}

std::string suggest(std::string_view word, const std::vector<std::string>& known) {
  if (known.empty()) return "there are none";
  const std::string wanted = lowercase(word.substr(0, kLongestQuote));
  const std::string* closest = nullptr;
  std::size_t least = std::min<std::size_t>(wanted.size(), wanted.size() / 4 + 2);
  for (const std::string& candidate : known) {
    const std::size_t distance = edit_distance(wanted, lowercase(candidate));
    if (distance < least || (distance == least && closest == nullptr && wanted.size() > 3)) {
      least = distance;
      closest = &candidate;
    }
  }
  if (closest != nullptr) return fmt::format("did you mean \"{}\"?", *closest);
  const auto shown = std::min<std::ptrdiff_t>(std::ssize(known), 30);
  return fmt::format("use one of: {}", fmt::join(known.begin(), known.begin() + shown, ", "));
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  const char* end = text.end();
  std::int64_t whole = 0;
  if (const auto [stop, error] = std::from_chars(text.begin(), end, whole);
      error == std::errc{} && stop == end) {
    return whole;
  }
  double real = 0;
  const auto [stop, error] = std::from_chars(text.begin(), end, real);
  if (error != std::errc{} || stop != end || real != std::floor(real) || std::abs(real) > 0x1p53) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(real);
}

Seconds parse_duration(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, double>, 7> kUnits{
      {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}}};
  constexpr double kTenYears = 3650 * 86400.0;
  const char* end = text.end();
  double amount = 0;
  const auto [stop, error] = std::from_chars(text.begin(), end, amount);
  for (const auto& [unit, scale] : kUnits) {
    if (error == std::errc{} && trim({stop, end}) == unit && amount > 0 &&
        amount * scale <= kTenYears) {
      return Seconds(amount * scale);
    }
  }
  fail("{} is not a positive duration; write it like 500ms, 30s, 5m, 24h or 7d", quote(text));
}

std::string format_duration(Seconds duration) {
  const double seconds = duration.count();
  if (std::fmod(seconds, 3600) == 0) return fmt::format("{}h", seconds / 3600);
  return std::fmod(seconds, 60) == 0 ? fmt::format("{}m", seconds / 60)
                                     : fmt::format("{}s", seconds);
}

Timestamp now() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

std::string format_timestamp(Timestamp at) {
  const std::tm parts = fmt::gmtime(static_cast<std::time_t>(at.time_since_epoch().count()));
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}Z", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
}

Timestamp parse_timestamp(const std::string& text) {
  std::tm parts{};
  const char* end = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%SZ", &parts);
  if (end == nullptr || *end != '\0') {
    fail("{} is not a time like 2027-01-02T14:00:00Z", quote(text));
  }
  return Timestamp(std::chrono::seconds(timegm(&parts)));
}

}  // namespace ndtune
