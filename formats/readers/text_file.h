#ifndef GPUGATE_FORMATS_READERS_TEXT_FILE_H_
#define GPUGATE_FORMATS_READERS_TEXT_FILE_H_

#include <cstddef>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace gpugate {

// Reads a text file as UTF-8, whether it was saved with a byte-order mark, as UTF-16, or in
// Windows' Western encoding. Refuses one that is larger than `limit`, or is not text.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& file, size_t limit);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_TEXT_FILE_H_
