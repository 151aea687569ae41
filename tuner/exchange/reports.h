#pragma once

// Results for other tools, written an archive at a time.

#include "tuner/exchange/archive.h"

namespace ndtune {

/// A T4 document with no results, which are its last member.
Json empty_t4();
/// Elements of `results`: every trial, with the finalists' times in place of their first ones.
Json t4_results(const KernelArchive& archive);

std::string csv_heading();
/// One line for each result.
std::string csv_lines(const KernelArchive& archive);
/// Quoted, and so that no spreadsheet takes any of it for a formula.
std::string csv_text(std::string_view text);

}  // namespace ndtune
