#ifndef GPUGATE_COMMON_BASE_COPY_ON_WRITE_H_
#define GPUGATE_COMMON_BASE_COPY_ON_WRITE_H_

#include <utility>

#include "boost/smart_ptr/intrusive_ptr.hpp"
#include "boost/smart_ptr/intrusive_ref_counter.hpp"

namespace gpugate {

// A value that its copies share until one of them changes it. It is the size of one pointer, and
// a default one allocates nothing.
template <typename T>
class CopyOnWrite {
 public:
  const T& operator*() const {
    static const T& empty = *new T;
    return shared_ != nullptr ? shared_->value : empty;
  }
  const T* operator->() const { return &**this; }

  T& Mutable() {
    if (shared_ == nullptr || shared_->use_count() != 1) shared_.reset(new Shared(**this));
    return shared_->value;
  }

  bool IsSharedWith(const CopyOnWrite& other) const { return shared_ == other.shared_; }

 private:
  struct Shared : boost::intrusive_ref_counter<Shared> {
    explicit Shared(T first) : value(std::move(first)) {}
    T value;
  };

  boost::intrusive_ptr<Shared> shared_;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_COPY_ON_WRITE_H_
