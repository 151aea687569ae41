#include "client/interposer/snapshot.h"

#include <fmt/format.h>

#include <algorithm>

#include "client/interposer/collector.h"
#include "client/interposer/run.h"
#include "tuner/base/npy.h"

namespace ndtune::interposer {

Snapshot::Snapshot(Json manifest, std::vector<Copy> copies, std::filesystem::path folder,
                   std::filesystem::path outdated)
    : manifest_(std::move(manifest)),
      copies_(std::move(copies)),
      folder_(std::move(folder)),
      outdated_(std::move(outdated)) {
  std::ranges::sort(copies_, {}, &Copy::position);
}

void Snapshot::read_inputs(LaunchCall& call) noexcept {
  wait_count_ = call.wait_count;
  wait_list_ = call.wait_list;
  read(call.queue, inputs_);
  call.wait_count = wait_count_;
  call.wait_list = wait_list_;
}

Held<cl_event> Snapshot::read_outputs(cl_command_queue queue, cl_event launched) noexcept {
  cl_event before = last_handle_;
  const Held<cl_event> kept = before != nullptr ? retained(before) : nullptr;
  whole_ = whole_ && launched != nullptr;
  wait_count_ = 1;
  wait_list_ = &launched;
  read(queue, outputs_);
  wait_list_ = nullptr;
  if (!last_) return nullptr;
  Held<cl_event> after = last_handle_ != before ? retained(last_handle_) : nullptr;
  // The driver writes to the files' memory until then, even if the recording is lost.
  when_finished(std::move(last_), [self = shared_from_this()](bool succeeded) {
    if (succeeded && self->whole_) self->write();
  });
  return after;
}

void Snapshot::read(cl_command_queue queue, std::vector<File>& files) noexcept {
  if (!whole_) return;
  try {
    for (const Copy& copy : copies_) {
      const std::string header = npy_header(copy.type, copy.kept);
      File& file = files.emplace_back();
      file.size = header.size() + copy.kept * copy.element_bytes();
      // NOLINTNEXTLINE(modernize-avoid-c-arrays)
      file.bytes = std::make_unique_for_overwrite<char[]>(file.size);
      read(queue, copy, std::ranges::copy(header, file.bytes.get()).out);
    }
  } catch (const std::exception&) {
    whole_ = false;
  }
}

template <typename Enqueue>
void Snapshot::chain(Enqueue enqueue) {
  cl_event event = nullptr;
  require(enqueue(wait_count_, wait_list_, &event), "reading its buffers");
  last_.reset(last_handle_ = event);
  wait_count_ = 1;
  wait_list_ = &last_handle_;
}

void Snapshot::read(cl_command_queue queue, const Copy& copy, char* into) {
  const cl_icd_dispatch& calls = driver(queue);
  const std::size_t bytes = copy.kept * copy.element_bytes();
  const auto flags =
      info<cl_mem_flags>(calls.clGetMemObjectInfo, copy.buffer, cl_mem_info{CL_MEM_FLAGS});
  Held<cl_mem> readable;
  if ((flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)) != 0) {
    auto* const context = info<cl_context>(calls.clGetCommandQueueInfo, queue,
                                           cl_command_queue_info{CL_QUEUE_CONTEXT});
    cl_int status = CL_SUCCESS;
    readable.reset(calls.clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, &status));
    require(status, "making a buffer");
    chain([&](auto... events) {
      return calls.clEnqueueCopyBuffer(queue, copy.buffer, readable.get(), 0, 0, bytes, events...);
    });
  }
  chain([&](auto... events) {
    return calls.clEnqueueReadBuffer(queue, readable ? readable.get() : copy.buffer, CL_FALSE, 0,
                                     bytes, into, events...);
  });
}

void Snapshot::write() {
  if (!outdated_.empty()) std::filesystem::remove_all(outdated_);
  try {
    for (std::size_t i = 0; Json & arg : manifest_.at("args")) {
      if (!arg.contains("count")) continue;
      const std::string input = fmt::format("in{}.npy", i);
      write_file(folder_ / input, inputs_[i].view());
      arg["fill"] = {{"file", input}, {"repeat", true}};
      if (outputs_[i].view() != inputs_[i].view()) {
        const std::string output = fmt::format("out{}.npy", i);
        write_file(folder_ / output, outputs_[i].view());
        arg["expect"] = output;
      }
      ++i;
    }
    write_file(folder_ / kLaunchManifest, dump_json(manifest_));
  } catch (const std::system_error&) {
    // The app may need the room on a disk that is full.
    std::filesystem::remove_all(folder_);
  }
}

}  // namespace ndtune::interposer
