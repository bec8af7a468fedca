// The loader calls these in every process of a workload, through LD_AUDIT. That alone can redirect
// a library which a program asks for by its full path or finds by its RPATH, as PyTorch does.
//
// GPUGATE_LIBRARIES names a folder with a link for each library to redirect. What is loaded is
// added to the file "loaded" in it. This runs inside the loader, so it uses nothing but the C
// library.

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

using Path = std::array<char, PATH_MAX>;

// A program may clear its own environment.
Path folder;
// The loader holds its lock for as long as it reads this.
Path redirected;

const char* FileName(const char* path) {
  const char* slash = std::strrchr(path, '/');
  return slash == nullptr ? path : slash + 1;
}

bool MayBeNvidias(const char* path) {
  return folder[0] != '\0' && (std::strncmp(FileName(path), "libcu", 5) == 0 ||
                               std::strncmp(FileName(path), "libn", 4) == 0);
}

bool PathInFolder(const char* name, Path& path) {
  return static_cast<size_t>(
             std::snprintf(path.data(), path.size(), "%s/%s", folder.data(), name)) < path.size();
}

}  // namespace

// NOLINTBEGIN(readability-non-const-parameter,readability-inconsistent-declaration-parameter-name):
// link.h declares these.
extern "C" {

unsigned la_version(unsigned /*version*/) {
  if (const char* given = std::getenv("GPUGATE_LIBRARIES"))
    std::strncpy(folder.data(), given, folder.size() - 1);
  return 1;
}

char* la_objsearch(const char* name, uintptr_t* /*cookie*/, unsigned flag) {
  Path link;
  if (flag != LA_SER_ORIG || !MayBeNvidias(name) || !PathInFolder(FileName(name), link))
    return const_cast<char*>(name);
  // libcudnn.so.9.19.0 is tried as libcudnn.so.9 too, but never as another major version.
  for (const char* const major = std::strstr(FileName(link.data()), ".so.");;) {
    if (const ssize_t size = readlink(link.data(), redirected.data(), redirected.size() - 1);
        size > 0) {
      redirected[size] = '\0';
      return redirected.data();
    }
    char* const last_dot = std::strrchr(link.data(), '.');
    if (major == nullptr || last_dot <= major + 3) return const_cast<char*>(name);
    *last_dot = '\0';
  }
}

unsigned la_objopen(link_map* library, Lmid_t /*list*/, uintptr_t* /*cookie*/) {
  Path log;
  Path line;
  if (!MayBeNvidias(library->l_name) || !PathInFolder("loaded", log) ||
      realpath(library->l_name, line.data()) == nullptr)
    return 0;
  const size_t size = std::strlen(line.data());
  line[size] = '\n';
  if (const int file = open(log.data(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
      file >= 0) {
    [[maybe_unused]] const ssize_t written = write(file, line.data(), size + 1);
    close(file);
  }
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-non-const-parameter,readability-inconsistent-declaration-parameter-name)
