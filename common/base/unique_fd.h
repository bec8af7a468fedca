#ifndef GPUGATE_COMMON_BASE_UNIQUE_FD_H_
#define GPUGATE_COMMON_BASE_UNIQUE_FD_H_

#include <unistd.h>

#include <utility>

namespace gpugate {

// Owns a file descriptor.
class UniqueFd {
 public:
  UniqueFd() = default;
  explicit UniqueFd(int fd) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd() {
    if (valid()) close(fd_);
  }

  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_UNIQUE_FD_H_
