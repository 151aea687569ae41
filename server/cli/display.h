#pragma once

// How results look on a terminal.

#include <string>
#include <vector>

#include "tuner/base/json.h"
#include "tuner/lookup/documents.h"

namespace ndtune {

using Row = std::vector<std::string>;

/// Left-aligned columns under a heading row.
void print_table(const std::vector<Row>& rows, std::FILE* stream = stdout);
void print_json(const Json& json);

/// With control characters but line ends and tabs replaced, so that text from a kernel's author or
/// a driver cannot steer the terminal.
std::string printable(std::string text);

/// 4.10 us, 12.3 ms
std::string show_time(double microseconds);
/// nx:256,ny:64
std::string show_size(const NamedValues& size);
/// 41 ok, 2 wrong
std::string show_outcomes(const OutcomeCounts& counts);
/// An answer's params and the local size of its first launch.
std::string show_settings(const AnswerDocument& answer);
void print_answer(const AnswerDocument& answer);

}  // namespace ndtune
