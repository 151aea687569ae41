#include "tuner/executor/protocol/simulator_log.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace ndtune {
namespace {

using Kind = Finding::Kind;

bool has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::uint64_t number_after(std::string_view text, std::string_view label, int base) {
  std::uint64_t number = 0;
  if (const auto at = text.find(label); at != std::string_view::npos)
    std::from_chars(&text[at] + label.size(), text.data() + text.size(), number, base);
  return number;
}

std::optional<Kind> kind_of(std::string_view head) {
  const bool write = head.starts_with("Invalid write of size");
  if (write || head.starts_with("Invalid read of size")) {
    if (has(head, " local ") || has(head, " private ")) return Kind::overrun;
    return write ? Kind::stray_write : Kind::stray_read;
  }
  if (head.starts_with("Index (")) return Kind::overrun;
  if (head.starts_with("Work-group divergence")) return Kind::divergence;
  if (has(head, "data race at")) return Kind::race;
  if (head.starts_with("Uninitialized value written to local")) return Kind::unwritten_local;
  if (head.starts_with("Uninitialized value written to global") ||
      has(head, "depends on uninitialized") || has(head, "depends on an uninitialized"))
    return Kind::unwritten;
  return std::nullopt;
}

/// An address has its buffer's number in the top 16 bits, and the offset below.
std::string describe_stray(std::string_view head, std::string_view where, const Manifest& manifest,
                           const Plan& plan) {
  constexpr int kOffsetBits = 48;
  const char* verb = head.starts_with("Invalid write") ? "writes" : "reads";
  const std::uint64_t address = number_after(head, "address 0x", 16);
  const std::uint64_t number = (address + (std::uint64_t{1} << (kOffsetBits - 1))) >> kOffsetBits;
  const auto offset = static_cast<std::int64_t>(address - (number << kOffsetBits));
  for (std::size_t i = 0, seen = 0; i < manifest.args.size(); ++i) {
    if (!std::holds_alternative<BufferArg>(manifest.args[i]) || ++seen != number) continue;
    const NamedArg& arg = named(manifest.args[i]);
    const std::int64_t bytes = arg.type.bytes();
    if (offset < 0) {
      return fmt::format("{0} out of bounds{1}, before the start of {2}: {2}[{3}]", verb, where,
                         arg.name, (offset - bytes + 1) / bytes);
    }
    return fmt::format(
        R"({0} out of bounds{1}, past the end of {2}: {2}[{3}], of {4} elements. Raise the )"
        R"("count" of {2}, or see whether the kernel is as "guarded" as the manifest says)",
        verb, where, arg.name, std::max(offset / bytes, plan.counts[i]), plan.counts[i]);
  }
  return fmt::format("{} out of bounds{}, beside a constant array or far from any buffer", verb,
                     where);
}

std::string describe(Kind kind, std::string_view head, std::string_view message,
                     const Manifest& manifest, const Plan& plan) {
  const std::uint64_t line = number_after(message, "\tAt line ", 10);
  const std::string where = line == 0 ? "" : fmt::format(" at line {}", line);
  switch (kind) {
    case Kind::overrun:
      return fmt::format(
          "overruns {}{}. Make it larger, or limit the local size and params in \"constraints\"",
          has(head, " local ")     ? "local memory"
          : has(head, " private ") ? "a private array"
                                   : "an array",
          where);
    case Kind::stray_write:
    case Kind::stray_read:
      return describe_stray(head, where, manifest, plan);
    case Kind::divergence:
      return fmt::format("has a barrier{} that only some items of a group reach", where);
    case Kind::race:
      return fmt::format("has a race in {} memory{}", has(head, " local ") ? "local" : "global",
                         where);
    case Kind::unwritten:
    case Kind::unwritten_local:
      break;
  }
  return fmt::format(
      "uses a value{} that no item has written, as when a group is too small to fill its local "
      "memory",
      where);
}

}  // namespace

SimulatorLog SimulatorLog::parse(std::string_view text, const Manifest& manifest,
                                 const Plan& plan) {
  SimulatorLog log;
  // A message is a line at the margin, and the indented lines after it.
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    const std::size_t head_end = end = std::min(text.find('\n', start), text.size());
    while (text.substr(end).starts_with("\n\t"))
      end = std::min(text.find('\n', end + 1), text.size());
    const std::string_view head = text.substr(start, head_end - start);
    log.gave_up = log.gave_up || head.starts_with("OCLGRIND FATAL ERROR");
    const auto kind = kind_of(head);
    if (!kind || std::ranges::count(log.findings, *kind, &Finding::kind) > 0) continue;
    log.findings.push_back(
        {*kind, describe(*kind, head, text.substr(start, end - start), manifest, plan)});
  }
  std::ranges::sort(log.findings, {}, &Finding::kind);
  return log;
}

}  // namespace ndtune
