#pragma once

// The requests that the compiler process takes, and their replies.

#include <variant>

#include "tuner/base/error.h"
#include "tuner/base/json.h"
#include "tuner/compiler/protocol/facts.h"
#include "tuner/model/includes.h"

namespace ndtune::compiler {

/// What one request may take. A plain source of 4 MiB stays well within both, but macros that
/// multiply can take any amount.
inline constexpr int kMostCompileSeconds = 10;
inline constexpr std::size_t kMostCompileBytes = std::size_t{1536} << 20;

struct Inlined {
  std::string source;
  std::vector<Include> includes;

  auto fields() { return std::tie(source, includes); }
};

/// Replaces each `#include` with the file's text. The process asks for each file with `WantFile`.
struct InlineRequest {
  using Reply = Inlined;

  std::string text;
  std::string name;  ///< the path of the text's own file
  std::vector<std::string> folders;
  bool for_app = false;  ///< the text is one that an app hands to its driver

  auto fields() { return std::tie(text, name, folders, for_app); }
};

struct ScanRequest {
  using Reply = TextFacts;

  std::string source;
  std::string options;

  auto fields() { return std::tie(source, options); }
};

/// How a device's compiler differs from plain Clang, as far as a source can tell.
struct Dialect {
  std::map<std::string, std::string> defined;
  std::set<std::string> undefined;
  std::int64_t address_bits = 64;

  auto fields() { return std::tie(defined, undefined, address_bits); }
};

struct AnalysisRequest {
  using Reply = Analysis;

  std::string source;  ///< self-contained
  std::string options;
  std::vector<std::string> entries;  ///< if there are none, the source's only kernel
  std::set<std::string> symbolic;    ///< macros among the options that facts give by name
  Dialect dialect = {};
  bool coarsen = true;  ///< whether to make each kernel's coarsened source

  auto fields() { return std::tie(source, options, entries, symbolic, dialect, coarsen); }
};

using Request = std::variant<InlineRequest, ScanRequest, AnalysisRequest>;

struct WantFile {
  std::string path;

  auto fields() { return std::tie(path); }
};

/// The answer to `WantFile`.
struct FileText {
  bool found = false;
  std::string text;

  auto fields() { return std::tie(found, text); }
};

/// An InputError of the process.
struct Rejection {
  Fault fault = Fault::invalid;
  std::string message;

  auto fields() { return std::tie(fault, message); }
};

using Response = std::variant<Inlined, TextFacts, Analysis, WantFile, Rejection>;

/// Readers throw on a message of an unknown kind, or from another version of ndtune.
Json write_request(const Request& request);
Request read_request(const Json& message);
Json write_response(const Response& response);
Response read_response(const Json& message);
Json write_file_text(const FileText& file);
FileText read_file_text(const Json& message);

}  // namespace ndtune::compiler
