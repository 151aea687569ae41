#include "client/interposer/objects.h"

#include <algorithm>
#include <cstring>

#include "client/interposer/run.h"
#include "tuner/base/error.h"
#include "tuner/model/source.h"

namespace ndtune::interposer {

Build::Build(cl_program program, const char* own_options) {
  const auto query = driver(program).clGetProgramInfo;
  try {
    context_ = info<cl_context>(query, program, cl_program_info{CL_PROGRAM_CONTEXT});
    const BuildOptions parsed = BuildOptions::parse(own_options != nullptr ? own_options : "");
    const compiler::InlineRequest request{
        info<std::string>(query, program, cl_program_info{CL_PROGRAM_SOURCE}),
        "the app's source",
        {parsed.include_folders.begin(), parsed.include_folders.end()},
        true};
    std::string whole =
        inline_includes(request, folder_reader(".", kLargestSource), ask_compiler).source;
    require_repeatable(whole, parsed);
    source = std::move(whole);
    options = parsed.compiler;
    hash = program_hash(source, options);
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
}

cl_program Build::beside(cl_device_id device, const std::string& text,
                         const std::string& with_options) {
  // Drivers write files as they build, and SIGXFSZ would end the app.
  require_file_size(std::size_t{16} << 20);
  const std::scoped_lock lock(mutex_);
  const auto [entry, fresh] = built_.try_emplace({device, program_hash(text, with_options)});
  if (fresh) {
    const cl_icd_dispatch& calls = driver(device);
    const char* characters = text.c_str();
    Held<cl_program> program(
        calls.clCreateProgramWithSource(context_, 1, &characters, nullptr, nullptr));
    // The app's standard error is its own, and some drivers print a count of warnings there.
    const std::string quiet = with_options + " -w";
    if (program && calls.clBuildProgram(program.get(), 1, &device, quiet.c_str(), nullptr,
                                        nullptr) == CL_SUCCESS) {
      entry->second = std::move(program);
    }
  }
  if (!entry->second) throw LeftAlone("a copy of its program does not build");
  return entry->second.get();
}

cl_mem Argument::buffer() const {
  cl_mem handle = nullptr;
  if (kind == Kind::value && size == sizeof(cl_mem))
    std::memcpy(static_cast<void*>(&handle), bytes.data(), size);
  return handle;
}

std::vector<std::size_t> first_uses(std::span<const Argument> arguments,
                                    std::span<const std::size_t> buffers) {
  std::vector<cl_mem> wholes;
  std::vector<std::size_t> firsts;
  for (const std::size_t position : buffers) {
    cl_mem buffer = arguments[position].buffer();
    if (buffer == nullptr) throw LeftAlone("one of its buffers is null");
    auto* parent = info<cl_mem>(driver(buffer).clGetMemObjectInfo, buffer,
                                cl_mem_info{CL_MEM_ASSOCIATED_MEMOBJECT});
    wholes.push_back(parent != nullptr ? parent : buffer);
    const auto earlier = std::ranges::find(wholes, wholes.back()) - wholes.begin();
    firsts.push_back(buffers[static_cast<std::size_t>(earlier)]);
    if (arguments[firsts.back()].buffer() != buffer)
      throw LeftAlone("two of its buffers are parts of one");
  }
  return firsts;
}

}  // namespace ndtune::interposer
