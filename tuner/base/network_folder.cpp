#include "tuner/base/network_folder.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>

namespace ndtune {

bool is_on_network(const std::filesystem::path& path) {
  constexpr auto kShared = std::to_array<std::uint32_t>({
      NFS_SUPER_MAGIC, AFS_SUPER_MAGIC, AFS_FS_MAGIC, CEPH_SUPER_MAGIC, OCFS2_SUPER_MAGIC,
      V9FS_MAGIC,
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB 2
      0x65735546,  // FUSE, as under GlusterFS and sshfs
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0xAAD7AAEA,  // PanFS
      0x01161970,  // GFS2
  });
  struct statfs system{};
  std::error_code ignored;
  for (auto nearest = std::filesystem::absolute(path, ignored);
       statfs(nearest.c_str(), &system) != 0; nearest = nearest.parent_path()) {
    if (errno != ENOENT || !nearest.has_relative_path()) return false;
  }
  return std::ranges::count(kShared, static_cast<std::uint32_t>(system.f_type)) > 0;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == ' '; }, '_');
  return name.data();
}

}  // namespace ndtune
