// Abseil's library is not instrumented, so ThreadSanitizer cannot see that an absl::Mutex orders
// anything. These definitions take the place of the library's, call them, and tell it.

#include <dlfcn.h>
#include <sanitizer/tsan_interface.h>

#include "absl/synchronization/mutex.h"

extern "C" {
void AnnotateIgnoreReadsBegin(const char* file, int line);
void AnnotateIgnoreReadsEnd(const char* file, int line);
}

namespace {

// The library's definition of the function that calls this.
[[gnu::noinline]] void* Original() {
  Dl_info caller = {};
  dladdr(__builtin_return_address(0), &caller);
  return dlsym(RTLD_NEXT, caller.dli_sname);
}

// Inside, the library evaluates the conditions of waiting threads, with the mutex held.
template <typename Result, typename... Arguments>
Result Call(void* function, Arguments... arguments) {
  struct Ignoring {
    Ignoring() { AnnotateIgnoreReadsBegin(__FILE__, __LINE__); }
    ~Ignoring() { AnnotateIgnoreReadsEnd(__FILE__, __LINE__); }
  } const ignoring;
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

}  // namespace

using absl::synchronization_internal::KernelTimeout;

// NOLINTBEGIN(misc-const-correctness, readability-inconsistent-declaration-parameter-name)

void absl::Mutex::lock() {
  static void* const original = Original();
  Call<void>(original, this);
  __tsan_acquire(this);
}

void absl::Mutex::lock_shared() {
  static void* const original = Original();
  Call<void>(original, this);
  __tsan_acquire(this);
}

bool absl::Mutex::try_lock() {
  static void* const original = Original();
  const bool locked = Call<bool>(original, this);
  if (locked) __tsan_acquire(this);
  return locked;
}

void absl::Mutex::unlock() {
  static void* const original = Original();
  __tsan_release(this);
  Call<void>(original, this);
}

void absl::Mutex::unlock_shared() {
  static void* const original = Original();
  __tsan_release(this);
  Call<void>(original, this);
}

bool absl::Mutex::AwaitCommon(const Condition& condition, KernelTimeout timeout) {
  static void* const original = Original();
  __tsan_release(this);
  const bool holds = Call<bool>(original, this, &condition, timeout);
  __tsan_acquire(this);
  return holds;
}

bool absl::Mutex::LockWhenCommon(const Condition& condition, KernelTimeout timeout, bool write) {
  static void* const original = Original();
  const bool holds = Call<bool>(original, this, &condition, timeout, write);
  __tsan_acquire(this);
  return holds;
}

bool absl::CondVar::WaitCommon(Mutex* mutex, KernelTimeout timeout) {
  static void* const original = Original();
  __tsan_release(mutex);
  const bool timed_out = Call<bool>(original, this, mutex, timeout);
  __tsan_acquire(mutex);
  return timed_out;
}

// NOLINTEND(misc-const-correctness, readability-inconsistent-declaration-parameter-name)
