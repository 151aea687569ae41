#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tuner/model/source.h"

namespace ndtune::compiler {

struct Header {
  std::filesystem::path path;
  std::string text;
  std::size_t next_folder = 0;  ///< the -I folder at which its `#include_next` starts
};

/// Clang's search for included files, over a reader in place of the host's file system.
class HeaderSearch {
 public:
  HeaderSearch(const std::vector<std::string>& folders, FileReader read);
  HeaderSearch(const HeaderSearch&) = delete;
  HeaderSearch& operator=(const HeaderSearch&) = delete;
  ~HeaderSearch();

  /// Looks beside `includer`, if that is given, and then in the folders from `first_folder` on.
  std::optional<Header> find(const std::string& name, const Header* includer,
                             std::size_t first_folder);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ndtune::compiler
