#include "client/launcher.h"

#include <algorithm>

#include "tuner/spec/error.h"
#include "tuner/spec/scalar.h"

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
  if (resolution.table) {
    const Kernel& kernel = resolution.table->kernel();
    return Recipe::of(kernel, resolution.answer.config,
                      query.source != nullptr ? query.source->self_contained : kernel.source);
  }
  if (query.source == nullptr) {
    throw Unavailable(fmt::format("no program is known for {}: {}; and the query has no source",
                                  query.kernel, resolution.launch.reason));
  }
  return {query.kernel, query.source->text, query.source->options};
}

}  // namespace

cl_mem Scratch::get(cl_context context, cl_command_queue queue, std::size_t argument,
                    std::size_t bytes, bool reusable) {
  auto entry = std::ranges::find_if(entries_, [&](const Entry& e) {
    return e.queue == queue && e.argument == argument && e.context == context;
  });
  if (entry == entries_.end()) {
    if (entries_.size() == kMostScratchBuffers) entries_.erase(entries_.begin());
    entry = entries_.insert(entries_.end(), {context, queue, argument});
  }
  if (entry->bytes < bytes || !reusable) {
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
                 CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0) {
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
  const Plan& plan = resolution.answer.plan;
  for (const Arg& arg : manifest_->args) {
    slots_.push_back({&arg, manifest_->follows_settings(arg),
                      static_cast<std::size_t>(plan.counts[slots_.size()] * arg.type.bytes()),
                      encode_scalar(arg, plan.bindings)});
  }
}

cl_mem Launcher::check_or_supply(std::size_t index, const ndtune_arg& given,
                                 Scratch& scratch) const {
  const Slot& slot = slots_[index];
  if (given.value == nullptr) {
    if (slot.arg->check != Arg::Check::none || slot.arg->fill.kind != Fill::Kind::random) {
      fail(R"(pass a buffer for {}; only scratch, with "check": "none" and no "fill", is supplied)",
           slot.arg->name);
    }
    return scratch.get(context_, queue_.get(), index, slot.bytes, in_order_);
  }
  if (given.size != sizeof(cl_mem))
    fail("{} is a buffer; pass the address and size of a cl_mem", slot.arg->name);
  // The app could not have known this size when it made the buffer.
  std::size_t bytes = 0;
  require(clGetMemObjectInfo(*static_cast<const cl_mem*>(given.value), CL_MEM_SIZE, sizeof bytes,
                             &bytes, nullptr),
          "asking about a buffer");
  if (bytes < slot.bytes) {
    throw Refused({CL_INVALID_BUFFER_SIZE, fmt::format("{} has {} bytes and the launch needs {}",
                                                       slot.arg->name, bytes, slot.bytes)});
  }
  return nullptr;
}

void Launcher::set_argument(cl_kernel kernel, cl_uint position, std::size_t index,
                            const ndtune_arg& given, std::span<const cl_mem> supplied) const {
  const Slot& slot = slots_[index];
  ndtune_arg passed = given;
  if (slot.arg->kind == Arg::Kind::local) {
    passed = {slot.bytes, nullptr};
  } else if (slot.arg->kind == Arg::Kind::buffer) {
    if (given.value == nullptr)
      passed = {sizeof(cl_mem), static_cast<const void*>(&supplied[index])};
  } else if (given.value == nullptr || slot.follows_settings) {
    passed = {slot.value.size(), slot.value.data()};
  }
  if (const cl_int status = clSetKernelArg(kernel, position, passed.size, passed.value);
      status != CL_SUCCESS) {
    throw DriverError(status, "setting the argument " + slot.arg->name);
  }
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
                       const Events& events, Scratch& scratch) const {
  if (manifest_ == nullptr) {
    for (cl_uint i = 0; i < args.size(); ++i) {
      require(clSetKernelArg(stages_[0].get(), i, args[i].size, args[i].value),
              "setting an argument");
    }
    enqueue_stage(launch, 0, events);
    return;
  }

  if (args.size() != slots_.size())
    fail("{} has {} arguments, not {}", manifest_->name, slots_.size(), args.size());
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): each is set before it is read
  std::array<cl_mem, kMostArgs> supplied;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (slots_[i].arg->kind == Arg::Kind::buffer &&
        (args[i].value == nullptr || slots_[i].follows_settings)) {
      supplied[i] = check_or_supply(i, args[i], scratch);
    }
  }
  for (std::size_t stage = 0; stage < launch.stage_count; ++stage) {
    for (cl_uint position = 0; const std::size_t index : manifest_->stages[stage].args) {
      set_argument(stages_[stage].get(), position++, index, args[index], supplied);
    }
  }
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
