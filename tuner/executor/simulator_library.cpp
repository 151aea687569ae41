#include "tuner/executor/simulator_library.h"

#include <cstdlib>
#include <vector>

namespace ndtune {

std::optional<std::filesystem::path> find_simulator() {
  std::vector<std::filesystem::path> places{"/usr/lib/oclgrind/liboclgrind-rt-icd.so",
                                            "/usr/local/lib/liboclgrind-rt-icd.so"};
  if (const char* named = secure_getenv("NDTUNE_OCLGRIND")) places = {named};
  for (const std::filesystem::path& place : places) {
    if (std::error_code ignored; std::filesystem::is_regular_file(place, ignored)) return place;
  }
  return std::nullopt;
}

}  // namespace ndtune
