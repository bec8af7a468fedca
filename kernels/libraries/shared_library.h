#ifndef GPUGATE_KERNELS_LIBRARIES_SHARED_LIBRARY_H_
#define GPUGATE_KERNELS_LIBRARIES_SHARED_LIBRARY_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

// Declares a member that holds `function`, under its own name and with its header's type. It must
// follow a member `SharedLibrary library`.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name being declared.
#define GPUGATE_IMPORT(function) \
  decltype(&::function) function = library.Find<decltype(::function)>(#function)
// The same, for a function that older builds lack. It is then null.
#define GPUGATE_IMPORT_IF_THERE(function) \
  decltype(&::function) function = library.Find<decltype(::function)>(#function, false)
// NOLINTEND(bugprone-macro-parentheses)

namespace gpugate {

// A library that is opened at run time, and stays open.
class SharedLibrary {
 public:
  // Opens what an application would. `names` are the file names of the builds whose ABI is known,
  // newest first; the library path, then the active toolkit, choose among them. Skipped if none is
  // installed; any other error means that one is there and will not load.
  static absl::StatusOr<SharedLibrary> Open(const std::vector<std::string>& names);

  // Null if the library lacks `name`, which `status` then reports if it is `needed`.
  template <typename Function>
  Function* Find(const char* name, bool needed = true) {
    return reinterpret_cast<Function*>(FindSymbol(name, needed));
  }
  const absl::Status& status() const { return status_; }

 private:
  SharedLibrary(std::string name, void* handle);
  void* FindSymbol(const char* name, bool needed);

  std::string name_;
  void* handle_;
  absl::Status status_;
};

// Opens a library once per process, into a struct of GPUGATE_IMPORT members.
template <typename Api>
absl::StatusOr<const Api*> LoadOnce(const std::vector<std::string>& names) {
  static const auto* const api = new absl::StatusOr<Api>([&]() -> absl::StatusOr<Api> {
    absl::StatusOr<SharedLibrary> library = SharedLibrary::Open(names);
    if (!library.ok()) return library.status();
    Api imported{.library = *std::move(library)};
    if (!imported.library.status().ok()) return imported.library.status();
    return imported;
  }());
  if (!api->ok()) return api->status();
  return &**api;
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_SHARED_LIBRARY_H_
