// Which shared libraries a process has really loaded.

#ifndef GPUGATE_COMMON_BASE_MAPPED_FILES_H_
#define GPUGATE_COMMON_BASE_MAPPED_FILES_H_

#include <set>
#include <string>
#include <string_view>

namespace gpugate {

// The files in `maps`, which is the text of /proc/PID/maps.
std::set<std::string> MappedFiles(std::string_view maps);

// The GNU build id of a 64-bit ELF file, in hexadecimal. Empty if it has none.
std::string BuildIdOf(const std::string& path);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_MAPPED_FILES_H_
