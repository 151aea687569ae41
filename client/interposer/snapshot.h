#pragma once

#include <filesystem>
#include <vector>

#include "client/interposer/launch_call.h"
#include "tuner/base/element_type.h"
#include "tuner/base/json.h"

namespace ndtune::interposer {

/// The part of one buffer that is recorded.
struct Copy {
  std::size_t position = 0;
  cl_mem buffer = nullptr;
  ElementType type;
  std::size_t elements = 0;
  std::size_t kept = elements;

  [[nodiscard]] std::size_t element_bytes() const { return static_cast<std::size_t>(type.bytes()); }
};

/// The buffers of one launch, before it and after it. They are read in one chain with the launch,
/// which starts when the launch could have, so the app's other commands keep their order. Nothing
/// waits on the host. A failure only loses the recording.
class Snapshot : public std::enable_shared_from_this<Snapshot> {
 public:
  /// `manifest` has an argument for each copy, without its data. It is written to `folder`, after
  /// `outdated` is removed.
  Snapshot(Json manifest, std::vector<Copy> copies, std::filesystem::path folder,
           std::filesystem::path outdated);

  /// Makes `call` wait for the reads. `read_outputs` must follow.
  void read_inputs(LaunchCall& call) noexcept;

  /// `launched` is null if the launch was refused. Returns the event of the last read, if any
  /// follows the launch. The files are written when it completes.
  Held<cl_event> read_outputs(cl_command_queue queue, cl_event launched) noexcept;

 private:
  /// An `.npy` file, whose pages are not touched until the driver fills them.
  struct File {
    std::unique_ptr<char[]> bytes;  // NOLINT(modernize-avoid-c-arrays)
    std::size_t size = 0;

    [[nodiscard]] std::string_view view() const { return {bytes.get(), size}; }
  };

  void read(cl_command_queue queue, std::vector<File>& files) noexcept;
  void read(cl_command_queue queue, const Copy& copy, char* into);
  /// Adds a command to the chain. `enqueue` takes a wait list and a place for its event.
  template <typename Enqueue>
  void chain(Enqueue enqueue);
  void write();

  Json manifest_;
  std::vector<Copy> copies_;
  std::filesystem::path folder_;
  std::filesystem::path outdated_;
  std::vector<File> inputs_;
  std::vector<File> outputs_;
  cl_uint wait_count_ = 0;  ///< of what the next command waits for
  const cl_event* wait_list_ = nullptr;
  Held<cl_event> last_;
  cl_event last_handle_ = nullptr;
  bool whole_ = true;
};

}  // namespace ndtune::interposer
