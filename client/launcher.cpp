#include "client/launcher.h"

#include <algorithm>
#include <cstring>

#include "tuner/base/error.h"
#include "tuner/model/scalar.h"
#include "tuner/model/settings.h"

namespace ndtune::client {
namespace {

constexpr std::size_t kMostScratchBuffers = 256;

template <typename T>
T queue_info(cl_command_queue queue, cl_command_queue_info name) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): handles are pointers
  require(clGetCommandQueueInfo(queue, name, sizeof value, static_cast<void*>(&value), nullptr),
          "asking about the queue");
  return value;
}

OwnedQueue retained(cl_command_queue queue) {
  require(clRetainCommandQueue(queue), "retaining the queue");
  return OwnedQueue(queue);
}

/// Whether the settings are to blame, and not the caller's arguments or events.
bool is_refusal(cl_int status) {
  return status == CL_INVALID_WORK_GROUP_SIZE || status == CL_INVALID_WORK_ITEM_SIZE ||
         status == CL_OUT_OF_RESOURCES || status == CL_INVALID_GLOBAL_WORK_SIZE ||
         status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_KERNEL_NAME;
}

Recipe recipe_for(const Resolution& resolution, const ndtune_query& query) {
  if (resolution.table &&
      (resolution.launch.match != NDTUNE_MATCH_OWN || query.source == nullptr)) {
    const Kernel& kernel = resolution.table->kernel();
    const Answer& answer = resolution.answer;
    return {kernel.manifest.name,
            query.source != nullptr ? query.source->source_of(kernel).value_or("") : kernel.source,
            build_options(answer.config, kernel.manifest, answer.size),
            answer.config.is_own_source() ? "" : *resolution.code};
  }
  if (query.source == nullptr) {
    throw Unavailable(fmt::format("no program is known for {}: {}; and the query has no source",
                                  query.kernel, resolution.launch.reason));
  }
  return {query.kernel, query.source->text, query.source->options};
}

}  // namespace

cl_mem Scratch::get(cl_context context, cl_command_queue queue, std::size_t argument,
                    std::size_t bytes) {
  auto entry = std::ranges::find_if(entries_, [&](const Entry& e) {
    return e.queue == queue && e.argument == argument && e.context == context;
  });
  if (entry == entries_.end()) {
    if (entries_.size() == kMostScratchBuffers) entries_.erase(entries_.begin());
    entry = entries_.insert(entries_.end(), {context, queue, argument});
  }
  if (entry->bytes < bytes) {
    cl_int status = CL_SUCCESS;
    entry->bytes = 0;
    entry->buffer.reset(clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &status));
    require(status, "making a scratch buffer");
    entry->bytes = bytes;
  }
  return entry->buffer.get();
}

cl_device_id Launcher::device_of(cl_command_queue queue) {
  return queue_info<cl_device_id>(queue, CL_QUEUE_DEVICE);
}

Launcher::Launcher(cl_command_queue queue, const Resolution& resolution, const ndtune_query& query,
                   Programs& programs)
    : queue_(retained(queue)),
      context_(queue_info<cl_context>(queue, CL_QUEUE_CONTEXT)),
      in_order_((queue_info<cl_command_queue_properties>(queue, CL_QUEUE_PROPERTIES) &
                 CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0),
      plan_(resolution.answer.plan) {
  try {
    const OwnedProgram program =
        programs.get(context_, device_of(queue), recipe_for(resolution, query));
    for (const ndtune_stage& stage :
         std::span(resolution.launch.stages, resolution.launch.stage_count)) {
      cl_int status = CL_SUCCESS;
      stages_.emplace_back(clCreateKernel(program.get(), stage.entry, &status));
      if (status != CL_SUCCESS)
        throw DriverError(status, std::string("finding the kernel function ") + stage.entry);
    }
  } catch (const DriverError& error) {
    if (is_refusal(error.status())) throw Refused(error);
    throw;
  }
  if (!resolution.table) return;
  manifest_ = &resolution.table->kernel().manifest;
  arg_count_ = manifest_->args.size();
  counts_are_guesses_ = manifest_->guessed.global && resolution.launch.match == NDTUNE_MATCH_OWN;
  prepare_arguments();
}

void Launcher::prepare_arguments() {
  for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
    cl_kernel kernel = stages_[stage].get();
    for (cl_uint position = 0; const std::size_t index : manifest_->stages[stage].args) {
      const Arg& arg = manifest_->args[index];
      const bool ours = manifest_->follows_settings(arg);
      const auto place = static_cast<std::uint32_t>(index);
      match(
          arg,
          [&](const BufferArg&) {
            const auto kind = ours ? Setter::Kind::sized_buffer : Setter::Kind::buffer;
            setters_.push_back({kernel, position, place, kind});
          },
          [&](const LocalArg&) { set(kernel, position, index, bytes_of(index), nullptr); },
          [&](const ScalarArg&) {
            if (ours) {
              set_from_manifest(kernel, position, index);
            } else {
              setters_.push_back({kernel, position, place, Setter::Kind::scalar});
            }
          });
      ++position;
    }
  }
}

std::size_t Launcher::bytes_of(std::size_t index) const {
  return static_cast<std::size_t>(plan_.counts[index] * named(manifest_->args[index]).type.bytes());
}

void Launcher::set(cl_kernel kernel, cl_uint position, std::size_t index, std::size_t size,
                   const void* value) const {
  if (const cl_int status = clSetKernelArg(kernel, position, size, value); status != CL_SUCCESS)
      [[unlikely]] {
    throw DriverError(status, "setting the argument " + name_of(manifest_->args[index]));
  }
}

void Launcher::set_from_manifest(cl_kernel kernel, cl_uint position, std::size_t index) const {
  const std::vector<std::uint8_t> value =
      encode_scalar(std::get<ScalarArg>(manifest_->args[index]), plan_.bindings);
  set(kernel, position, index, value.size(), value.data());
}

/// The driver is spared a value that the kernel holds already. Buffers get no such short cut, since
/// a new one can have the address of one that was released.
void Launcher::set_scalar(Setter& setter, const ndtune_arg& given) const {
  constexpr std::size_t kFromManifest = SIZE_MAX;
  std::uint64_t value = 0;
  std::size_t size = given.value == nullptr ? kFromManifest : given.size;
  if (size == sizeof(std::uint32_t)) {
    std::memcpy(&value, given.value, sizeof(std::uint32_t));
  } else if (size == sizeof value) {
    std::memcpy(&value, given.value, sizeof value);
  } else if (size != kFromManifest) {
    size = 0;
  }
  if (size != 0 && size == setter.held_size && value == setter.held) return;
  if (given.value == nullptr) {
    set_from_manifest(setter.kernel, setter.position, setter.index);
  } else {
    set(setter.kernel, setter.position, setter.index, given.size, given.value);
  }
  setter.held_size = size;
  setter.held = value;
}

/// Supplies scratch, or checks the size of the app's buffer.
void Launcher::set_checked_buffer(Setter& setter, const ndtune_arg& given, Scratch& scratch) const {
  const auto& arg = std::get<BufferArg>(manifest_->args[setter.index]);
  const std::size_t needed = bytes_of(setter.index);
  cl_mem buffer = nullptr;
  if (given.value == nullptr) {
    if (arg.check != Check::none || arg.fill.kind != Fill::Kind::random) {
      fail(R"(pass a buffer for {}; only scratch, with "check": "none" and no "fill", is supplied)",
           arg.name);
    }
    buffer = scratch.get(context_, queue_.get(), setter.index, needed);
  } else {
    if (given.size != sizeof(cl_mem))
      fail("{} is a buffer; pass the address and size of a cl_mem", arg.name);
    buffer = *static_cast<const cl_mem*>(given.value);
    std::size_t bytes = 0;
    require(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, nullptr),
            "asking about a buffer");
    if (bytes < needed && !counts_are_guesses_) {
      const std::string problem =
          fmt::format("{} has {} bytes and the launch needs {}", arg.name, bytes, needed);
      // Other settings may need less.
      if (setter.kind == Setter::Kind::sized_buffer)
        throw Refused({CL_INVALID_BUFFER_SIZE, problem});
      fail("{}", problem);
    }
  }
  set(setter.kernel, setter.position, setter.index, sizeof(cl_mem),
      static_cast<const void*>(&buffer));
}

void Launcher::enqueue_stage(const ndtune_launch& launch, std::size_t stage,
                             const Events& events) const {
  const ndtune_stage& range = launch.stages[stage];
  const cl_int status = clEnqueueNDRangeKernel(queue_.get(), stages_[stage].get(), range.dimensions,
                                               nullptr, range.global, ndtune_local(&range),
                                               events.wait_count, events.wait_list, events.event);
  if (status == CL_SUCCESS) return;
  // Once a stage is in the queue, starting over could apply it twice.
  if (stage == 0 && is_refusal(status))
    throw Refused({status, std::string("launching ") + range.entry});
  throw DriverError(status, std::string("launching ") + range.entry);
}

void Launcher::enqueue(const ndtune_launch& launch, std::span<const ndtune_arg> args,
                       const Events& events, Scratch& scratch) {
  if (manifest_ == nullptr) {
    for (cl_uint i = 0; i < args.size(); ++i) {
      require(clSetKernelArg(stages_[0].get(), i, args[i].size, args[i].value),
              "setting an argument");
    }
  } else if (args.size() != arg_count_) {
    fail("{} has {} arguments, not {}", manifest_->name, arg_count_, args.size());
  }
  if (!in_order_) scratch.forget();
  for (Setter& setter : setters_) {
    const ndtune_arg& given = args[setter.index];
    if (setter.kind == Setter::Kind::scalar) {
      set_scalar(setter, given);
    } else {
      set_checked_buffer(setter, given, scratch);
    }
  }
  if (stages_.size() == 1) {
    enqueue_stage(launch, 0, events);
  } else {
    enqueue_stages(launch, events);
  }
}

/// An out-of-order queue needs events to keep the stages in order.
void Launcher::enqueue_stages(const ndtune_launch& launch, const Events& events) const {
  OwnedEvent previous;
  for (std::size_t stage = 0; stage < launch.stage_count; ++stage) {
    cl_event before = previous.get();
    cl_event done = nullptr;
    Events own = stage == 0 ? events : Events{in_order_ ? 0U : 1U, in_order_ ? nullptr : &before};
    own.event = stage + 1 == launch.stage_count ? events.event : in_order_ ? nullptr : &done;
    enqueue_stage(launch, stage, own);
    previous.reset(done);
  }
}

}  // namespace ndtune::client
