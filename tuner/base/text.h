#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ndtune {

using Seconds = std::chrono::duration<double>;
using Timestamp = std::chrono::sys_seconds;

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);
bool is_identifier(std::string_view text);

/// `text` in quotes for a message, cut short if it is long.
std::string quote(std::string_view text);

/// The end of a message about an unknown `word`: the closest of `known`, or else the list.
std::string suggest(std::string_view word, const std::vector<std::string>& known);

/// A whole number written as 1000000 or 1e6. Empty for anything else.
std::optional<std::int64_t> parse_integer(std::string_view text);

/// Reads 250ms, 30s, 5m, 24h, 7d or a bare number of seconds. Throws InputError.
Seconds parse_duration(std::string_view text);
/// In the largest of h, m and s that it is a whole number of.
std::string format_duration(Seconds duration);

Timestamp now();

/// RFC 3339 in UTC, such as 2027-01-02T14:00:00Z. Parsing throws InputError.
std::string format_timestamp(Timestamp at);
Timestamp parse_timestamp(const std::string& text);

}  // namespace ndtune
