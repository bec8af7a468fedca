#ifndef GPUGATE_COMMON_BASE_COPY_ON_WRITE_H_
#define GPUGATE_COMMON_BASE_COPY_ON_WRITE_H_

#include <memory>

namespace gpugate {

// A value that its copies share until one of them changes it. A default one takes no memory.
template <typename T>
class CopyOnWrite {
 public:
  const T& operator*() const {
    static const T& empty = *new T;
    return value_ != nullptr ? *value_ : empty;
  }
  const T* operator->() const { return &**this; }

  T& Mutable() {
    if (value_.use_count() != 1) value_ = std::make_shared<T>(**this);
    return *value_;
  }

  bool IsSharedWith(const CopyOnWrite& other) const { return value_ == other.value_; }

 private:
  std::shared_ptr<T> value_;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_COPY_ON_WRITE_H_
