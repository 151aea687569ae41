#include "client/resolver.h"
#include "tuner/model/package.h"

namespace ndtune::client {

void Resolver::register_kernel(const char* manifest, const char* folder) {
  const KernelPackage package =
      read_package(Field(parse_json(manifest, "the manifest"), "the manifest"),
                   folder != nullptr ? folder_reader(folder, kLargestData) : FileReader());
  const std::string& name = package.kernel.manifest.name;
  {
    const std::scoped_lock lock(mutex_);
    registered_[name] = std::make_shared<const Kernel>(package.kernel);
  }
  ++generation_;
  if (!poller_) throw Unavailable("this client uses no daemon");
  const Response response =
      poller_->send_now({.method = "PUT",
                         .path = "/kernels/" + name,
                         .body = dump_json(inline_manifest(package.kernel, package.data))});
  if (!response.ok()) throw Unavailable(problem_detail(response));
}

}  // namespace ndtune::client
