#pragma once

// The files of server/web/, joined into one page that loads nothing else.

#include <string>
#include <string_view>

#include "tuner/base/json.h"

namespace ndtune {

inline constexpr std::string_view kPageType = "text/html; charset=utf-8";

/// The page that asks the daemon which served it.
const std::string& dashboard_page();
/// Its Content-Security-Policy, which lets only its own script and style run.
const std::string& dashboard_policy();

/// The same page, drawn from `data` and forbidden to ask anyone. server/web/sources.js reads it.
std::string report_page(const Json& data);

}  // namespace ndtune
