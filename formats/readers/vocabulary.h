#ifndef GPUGATE_FORMATS_READERS_VOCABULARY_H_
#define GPUGATE_FORMATS_READERS_VOCABULARY_H_

#include <string>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "gpugate/v1/trial.pb.h"

namespace gpugate {

// Equal for names that differ only in letter case, in Unicode form, or in the spaces round them.
std::string FoldedName(std::string_view name);

// The names and units that must mean the same in every file of a comparison.
class Vocabulary {
 public:
  // The first spelling that was seen of `name`, or of one with the same FoldedName. The reference
  // stays valid, so its address can stand for the name.
  const std::string& Spelling(std::string_view name);

  // Fails if the same revision of the benchmark has had another unit or direction.
  absl::Status CheckUnit(const v1::Benchmark& benchmark);

 private:
  absl::node_hash_map<std::string, std::string> by_folded_name_;
  absl::flat_hash_map<std::string, const std::string*> by_written_name_;  // Saves folding again.
  absl::flat_hash_map<std::pair<std::string, int>, std::pair<std::string, v1::Better>> units_;
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_VOCABULARY_H_
