#pragma once

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace ndtune {

/// Adds the unlisted flags --man-page and --bash-completion, which print a description of all the
/// commands that `app` has by then, and end the parse as --version does. The build installs both.
void add_manual_flags(CLI::App& app);

}  // namespace ndtune
