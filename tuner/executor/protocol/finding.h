#pragma once

#include <cstdint>
#include <string>

namespace ndtune {

/// What a simulation looks for. Each includes those before it, and is several times as slow.
enum class Scrutiny : std::uint8_t { bounds, unwritten, races };

/// Something that the simulator saw a launch do.
struct Finding {
  /// The gravest first.
  enum class Kind : std::uint8_t {
    overrun,          ///< out of bounds in local or private memory
    stray_write,      ///< out of bounds in a buffer
    stray_read,       ///< likewise
    divergence,       ///< only some items of a group reach a barrier
    unwritten,        ///< a value that nothing wrote reaches a buffer or a branch
    race,             ///< it may be harmless, or rely on items that run in lockstep
    unwritten_local,  ///< such a value goes no further than local memory
  };

  Kind kind = Kind::overrun;
  std::string detail;  ///< with advice; it names lines and arguments, and quotes no source

  /// The others only cast doubt on a launch.
  [[nodiscard]] bool is_fault() const { return kind < Kind::race; }
  [[nodiscard]] bool is_in_a_buffer() const {
    return kind == Kind::stray_write || kind == Kind::stray_read;
  }
};

}  // namespace ndtune
