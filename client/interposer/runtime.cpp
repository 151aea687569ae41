// Tells an ICD from a runtime that an app links directly, whose objects start with anything at all.
#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <vector>

#include "client/interposer/driver.h"
#include "client/interposer/hooked.h"

namespace ndtune::interposer {
namespace {

std::atomic<bool> has_loader{false};

template <typename Function>
Function symbol(void* library, const char* name) {
  return reinterpret_cast<Function>(dlsym(library, name));
}

/// The first library with OpenCL in it. That may be a module's own, outside the global scope.
void* opencl_library() {
  std::vector<std::string> names;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &names);
  for (const std::string& name : names) {
    void* object = dlopen(name.empty() ? nullptr : name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (object == nullptr) continue;
    Dl_info owner{};
    const bool found = dladdr(dlsym(object, "clGetPlatformIDs"), &owner) != 0;
    dlclose(object);
    if (found) return dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }
  return nullptr;
}

bool lacks_icd(void* library) {
  const auto list = symbol<decltype(&clGetPlatformIDs)>(library, "clGetPlatformIDs");
  const auto query = symbol<decltype(&clGetPlatformInfo)>(library, "clGetPlatformInfo");
  cl_platform_id platform = nullptr;
  try {
    return query != nullptr && list(1, &platform, nullptr) == CL_SUCCESS && platform != nullptr &&
           info<std::string>(query, platform, cl_platform_info{CL_PLATFORM_EXTENSIONS})
                   .find("cl_khr_icd") == std::string::npos;
  } catch (const LeftAlone&) {
    return true;
  }
}

}  // namespace

void note_loader() { has_loader = true; }

const cl_icd_dispatch* runtime_without_icd() {
  static const cl_icd_dispatch* const functions = []() -> const cl_icd_dispatch* {
    void* library = has_loader ? nullptr : opencl_library();
    if (library == nullptr || !lacks_icd(library) || has_loader) return nullptr;
    static cl_icd_dispatch table{};
#define NDTUNE_SET(name) table.name = symbol<decltype(table.name)>(library, #name);
    NDTUNE_EACH_HOOK(NDTUNE_SET)
#undef NDTUNE_SET
    return &table;
  }();
  return functions;
}

}  // namespace ndtune::interposer
