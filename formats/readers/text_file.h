#ifndef GPUGATE_FORMATS_READERS_TEXT_FILE_H_
#define GPUGATE_FORMATS_READERS_TEXT_FILE_H_

#include <cstddef>
#include <filesystem>
#include <string>

#include "absl/status/statusor.h"

namespace gpugate {

// Returns the file's text in UTF-8. The file is in UTF-8 too, unless a byte-order mark names
// another encoding; a byte that is not valid there stands for its character in Windows-1252.
// ResourceExhausted if the file is larger than `limit`, and InvalidArgument if it is not text.
absl::StatusOr<std::string> ReadTextFile(const std::filesystem::path& file, size_t limit);

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_TEXT_FILE_H_
