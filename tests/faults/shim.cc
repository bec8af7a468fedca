// Preloaded into a program, this gives it a wrong clock or a full disk whenever a test says so. The
// test writes two 64-bit numbers to the file that GPUGATE_SHIM names: the clock's error in seconds,
// and whether the disk is full.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

struct Faults {
  int64_t clock_error;
  int64_t disk_full;
};

const volatile Faults* faults = nullptr;

[[gnu::constructor]] void Start() {
  unsetenv("LD_PRELOAD");  // Not for the runners.
  const char* path = std::getenv("GPUGATE_SHIM");
  const int file = path == nullptr ? -1 : open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) std::abort();
  faults = static_cast<Faults*>(mmap(nullptr, sizeof(Faults), PROT_READ, MAP_SHARED, file, 0));
  close(file);
}

bool HasNoRoom(int file) {
  struct stat status = {};
  if (faults == nullptr || faults->disk_full == 0 || file <= STDERR_FILENO ||
      fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) {
    return false;
  }
  errno = ENOSPC;
  return true;
}

template <auto& kFunction>
auto Real(const char* name) {
  static const auto function = reinterpret_cast<decltype(&kFunction)>(dlsym(RTLD_NEXT, name));
  return function;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
extern "C" {

ssize_t write(int file, const void* data, size_t size) {
  return HasNoRoom(file) ? -1 : Real<write>("write")(file, data, size);
}

ssize_t pwrite64(int file, const void* data, size_t size, off64_t offset) {
  return HasNoRoom(file) ? -1 : Real<pwrite64>("pwrite64")(file, data, size, offset);
}

ssize_t pwrite(int file, const void* data, size_t size, off_t offset) {
  return pwrite64(file, data, size, offset);
}

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const int result = Real<clock_gettime>("clock_gettime")(clock, time);
  if (result == 0 && clock == CLOCK_REALTIME && faults != nullptr)
    time->tv_sec += faults->clock_error;
  return result;
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
