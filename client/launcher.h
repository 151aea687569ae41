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
  cl_mem get(cl_context context, cl_command_queue queue, std::size_t argument, std::size_t bytes,
             bool reusable);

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
  /// Builds the program if need be. Throws Refused, DriverError or Unavailable.
  Launcher(cl_command_queue queue, const Resolution& resolution, const ndtune_query& query,
           Programs& programs);

  /// Throws Refused, DriverError or InputError.
  void enqueue(const ndtune_launch& launch, std::span<const ndtune_arg> args, const Events& events,
               Scratch& scratch) const;

  /// Throws DriverError.
  static cl_device_id device_of(cl_command_queue queue);

 private:
  /// What the manifest says of one argument.
  struct Slot {
    const Arg* arg;
    bool follows_settings;
    std::size_t bytes;
    std::vector<std::uint8_t> value;
  };

  void set_argument(cl_kernel kernel, cl_uint position, std::size_t index, const ndtune_arg& given,
                    std::span<const cl_mem> supplied) const;
  [[nodiscard]] cl_mem check_or_supply(std::size_t index, const ndtune_arg& given,
                                       Scratch& scratch) const;
  void enqueue_stage(const ndtune_launch& launch, std::size_t stage, const Events& events) const;

  OwnedQueue queue_;  ///< retained, so that its address cannot come to mean another
  cl_context context_;
  bool in_order_;
  const Manifest* manifest_ = nullptr;  ///< null for the query's own launch
  std::vector<Slot> slots_;
  std::vector<OwnedKernel> stages_;  ///< its own, so that threads need no lock around arguments
};

}  // namespace ndtune::client
