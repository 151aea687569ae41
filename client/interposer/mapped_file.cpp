#include "client/interposer/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <system_error>

namespace ndtune::interposer {

std::span<char> map_new_file(const std::filesystem::path& path, std::size_t bytes) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  // A full disk must fail here, and not kill the app when a page is first written.
  int error = file < 0 ? errno : posix_fallocate(file, 0, static_cast<off_t>(bytes));
  void* mapped =
      error != 0 ? nullptr : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) error = errno;
  if (file >= 0) close(file);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot record it");
  return {static_cast<char*>(mapped), bytes};
}

}  // namespace ndtune::interposer
