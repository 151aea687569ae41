#pragma once

#include <map>
#include <string>

namespace ndtune {

/// A call of the REST interface, whether it travels over HTTP or stays in the process.
struct Request {
  std::string method;
  std::string path;
  std::map<std::string, std::string> query = {};
  std::string body = {};
  std::string if_none_match = {};
};

struct Response {
  int status = 200;
  std::string body = {};
  std::string content_type = "application/json";
  std::string etag = {};
  std::string allow = {};  ///< the methods that the path takes, with status 405

  [[nodiscard]] bool ok() const { return status / 100 == 2; }
};

}  // namespace ndtune
