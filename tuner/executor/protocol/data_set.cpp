#include "tuner/executor/protocol/data_set.h"

#include <fmt/format.h>

#include <array>

namespace ndtune {

std::string describe_data_set(const DataSet& data) {
  if (data.kind == DataSet::Kind::listed) return fmt::format("on datasets[{}], ", data.number);
  constexpr std::array kWords{"",
                              "",
                              "on other random data, ",
                              "with an extreme value at one end of each input, ",
                              "on inputs of 1 and -1, ",
                              "on integers of any size, "};
  return fmt::format("{}{}", kWords[static_cast<std::size_t>(data.kind)],
                     data.exact ? "without a tolerance, " : "");
}

}  // namespace ndtune
