// The packed export: see gpugate.packed.v1.Record.

#ifndef GPUGATE_COMMON_MODEL_PACKED_FILE_H_
#define GPUGATE_COMMON_MODEL_PACKED_FILE_H_

#include <filesystem>
#include <map>
#include <ostream>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// Loses nothing of a trial.
class PackedFileWriter {
 public:
  explicit PackedFileWriter(std::ostream& out);

  void Write(const v1::Trial& trial);
  // A file without this is refused, as one that was cut short.
  void Finish();

 private:
  std::ostream& out_;
  std::map<std::string, uint32_t> layout_numbers_;  // By digest.
};

// By its first bytes. A pipe is never one, since it cannot be read twice.
bool IsPackedFile(const std::filesystem::path& file);

// Holds one trial in memory at a time. After an error, `use` may have had some.
absl::Status ReadPackedFile(const std::filesystem::path& file,
                            absl::FunctionRef<void(v1::Trial&)> use);

// Only that it is whole, which is far quicker.
absl::Status CheckPackedFile(const std::filesystem::path& file);

}  // namespace gpugate

#endif  // GPUGATE_COMMON_MODEL_PACKED_FILE_H_
