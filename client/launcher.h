#pragma once

#include <span>
#include <vector>

#include "client/resolver.h"

namespace ndtune::client {

/// The launch cannot run as served, and nothing has been enqueued, so another may be tried.
class Refused : public DriverError {
 public:
  explicit Refused(const DriverError& cause) : DriverError(cause) {}
};

struct Events {
  cl_uint wait_count = 0;
  const cl_event* wait_list = nullptr;
  cl_event* event = nullptr;
};

/// One thread's scratch buffers. An in-order queue can reuse them from launch to launch.
class Scratch {
 public:
  cl_mem get(cl_context context, cl_command_queue queue, std::size_t argument, std::size_t bytes);
  /// Launches that are in a queue keep their buffers.
  void forget() { entries_.clear(); }

 private:
  struct Entry {
    cl_context context;
    cl_command_queue queue;
    std::size_t argument;
    std::size_t bytes = 0;
    OwnedBuffer buffer = {};
  };
  std::vector<Entry> entries_;
};

/// A resolution made ready to enqueue on one queue from one thread, with all that can be worked out
/// in advance.
class Launcher {
 public:
  /// The resolution must outlive it. Builds the program if need be. Throws Refused, DriverError or
  /// Unavailable.
  Launcher(cl_command_queue queue, const Resolution& resolution, const ndtune_query& query,
           Programs& programs);

  /// Throws Refused, DriverError or InputError.
  void enqueue(const ndtune_launch& launch, std::span<const ndtune_arg> args, const Events& events,
               Scratch& scratch);

  /// Throws DriverError.
  static cl_device_id device_of(cl_command_queue queue);

 private:
  /// One argument of one stage, that the caller has a say in. The others are set once.
  struct Setter {
    enum class Kind : std::uint8_t { scalar, buffer, sized_buffer };

    cl_kernel kernel = nullptr;
    cl_uint position = 0;
    std::uint32_t index = 0;  ///< in the manifest
    Kind kind = Kind::scalar;
    std::size_t held_size = 0;  ///< of the scalar that the kernel holds, if it fits `held`
    std::uint64_t held = 0;
  };

  void prepare_arguments();
  void set(cl_kernel kernel, cl_uint position, std::size_t index, std::size_t size,
           const void* value) const;
  void set_from_manifest(cl_kernel kernel, cl_uint position, std::size_t index) const;
  void set_scalar(Setter& setter, const ndtune_arg& given) const;
  void set_checked_buffer(Setter& setter, const ndtune_arg& given, Scratch& scratch) const;
  [[nodiscard]] std::size_t bytes_of(std::size_t index) const;
  void enqueue_stages(const ndtune_launch& launch, const Events& events) const;
  void enqueue_stage(const ndtune_launch& launch, std::size_t stage, const Events& events) const;

  OwnedQueue queue_;  ///< retained, so that its address cannot come to mean another
  cl_context context_;
  bool in_order_;
  const Manifest* manifest_ = nullptr;  ///< null for the query's own launch
  const Plan& plan_;
  bool counts_are_guesses_ = false;  ///< and the launch is the app's own, so they do not bind it
  std::size_t arg_count_ = 0;
  std::vector<Setter> setters_;
  std::vector<OwnedKernel> stages_;  ///< its own, so that threads need no lock around arguments
};

}  // namespace ndtune::client
