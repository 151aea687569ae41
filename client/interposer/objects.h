#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "client/interposer/driver.h"

namespace ndtune::interposer {

// What the interposer knows of the app's programs and kernels. It holds no reference to them.

/// One build of a program from source. Its kernels share it. Thread-safe.
class Build {
 public:
  /// Takes the text and its includes as they are now.
  Build(cl_program program, const char* own_options);

  /// A program of the interposer's own in the same context, built once. Throws LeftAlone.
  cl_program beside(cl_device_id device, const std::string& text, const std::string& with_options);

  std::string source;   ///< self-contained
  std::string options;  ///< for the compiler
  std::string hash;
  std::string problem;  ///< why the rest is empty

 private:
  cl_context context_ = nullptr;
  std::mutex mutex_;
  std::map<std::pair<cl_device_id, std::string>, Held<cl_program>> built_;
};

struct ProgramState {
  std::shared_ptr<Build> build;  ///< null until it is built
};

/// The last successful `clSetKernelArg` at one position.
struct Argument {
  enum class Kind : std::uint8_t { unknown, value, null };
  Kind kind = Kind::unknown;
  std::size_t size = 0;
  std::string bytes;
  std::uint64_t stamp = 0;

  [[nodiscard]] const void* value() const { return kind == Kind::value ? bytes.data() : nullptr; }
  /// Only for the position of a buffer. May be null.
  [[nodiscard]] cl_mem buffer() const;
};

/// For each of `buffers`, the first position that holds the same one. Throws LeftAlone if one is
/// null, or if two are parts of one buffer.
std::vector<std::size_t> first_uses(std::span<const Argument> arguments,
                                    std::span<const std::size_t> buffers);

/// The sizes of a launch. Unused dimensions are 0, as is all of `local` if the driver chooses.
struct Geometry {
  cl_device_id device = nullptr;
  std::array<std::size_t, 3> global{};
  std::array<std::size_t, 3> local{};
  bool offset = false;

  [[nodiscard]] std::size_t dimensions() const {
    return global[2] != 0 ? 3 : global[1] != 0 ? 2 : 1;
  }
  auto operator<=>(const Geometry&) const = default;
};

class Site;

/// Guard it with its mutex.
struct KernelState {
  /// What one geometry of this kernel object uses.
  struct Use {
    Site* site = nullptr;
    Held<cl_kernel> twin = {};  ///< of the rewritten source
    std::uint64_t checked = 0;  ///< the stamp up to which arguments are vetted and copied
    bool fits = false;          ///< the outcome of that
  };

  std::mutex mutex;
  std::shared_ptr<Build> build;  ///< null if the program was not built from source
  std::vector<Argument> arguments;
  std::uint64_t stamp = 1;  ///< counts changes of arguments
  bool opaque = false;      ///< it was given settings that a twin would lack
  std::map<Geometry, Use> uses;

  /// Whether `arguments` is all that a launch would get.
  [[nodiscard]] bool arguments_known() const {
    return !opaque && std::ranges::count(arguments, Argument::Kind::unknown, &Argument::kind) == 0;
  }
};

/// States by handle, kept for as long as the app holds a reference. Thread-safe.
template <typename State>
class Registry {
 public:
  void add(const void* handle, std::shared_ptr<State> state) {
    Entry entry{std::move(state)};
    const std::scoped_lock lock(mutex_);
    std::swap(entries_[handle], entry);
  }

  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<State> find(const void* handle) const {
    const std::shared_lock lock(mutex_);
    const auto found = entries_.find(handle);
    return found == entries_.end() ? nullptr : found->second.state;
  }

  void retain(const void* handle) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = entries_.find(handle); found != entries_.end())
      ++found->second.references;
  }

  void release(const void* handle) {
    std::shared_ptr<State> last;  // its driver calls come after the lock is free
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(handle);
    if (found == entries_.end() || --found->second.references > 0) return;
    last = std::move(found->second.state);
    entries_.erase(found);
  }

 private:
  struct Entry {
    std::shared_ptr<State> state;
    std::size_t references = 1;
  };

  mutable std::shared_mutex mutex_;
  std::unordered_map<const void*, Entry> entries_;
};

}  // namespace ndtune::interposer
