#pragma once

#include <cstdint>
#include <string>

namespace ndtune {

/// What a kernel's buffers start with. Agreement on one data set proves little, so a winner is
/// checked on several. The generated kinds change only buffers that are filled at random.
struct DataSet {
  enum class Kind : std::uint8_t {
    manifest,
    listed,    ///< one of the manifest's `datasets`
    reseeded,  ///< other random values
    spike,     ///< each input's first or last element is its one highest or lowest
    whole,     ///< reals are 1 or -1, so sums are exact and one missing term shows
    wide,      ///< integers span their type's whole range, so a maximum is unique
  };

  Kind kind = Kind::manifest;
  std::uint32_t number = 0;  ///< the seed, or the index in `datasets`
  bool exact = false;        ///< no tolerance applies

  bool operator==(const DataSet&) const = default;
};

/// Such as "on other random data, ", to stand before a failure's detail. Empty for the manifest's
/// data.
std::string describe_data_set(const DataSet& data);

}  // namespace ndtune
