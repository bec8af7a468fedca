#ifndef GPUGATE_AGENT_INVENTORY_ELF_H_
#define GPUGATE_AGENT_INVENTORY_ELF_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/unique_fd.h"

namespace gpugate {

// Reads a few things from a shared library without loading it. A file that is damaged, or not a
// 64-bit ELF file, simply has none of them.
class ElfFile {
 public:
  explicit ElfFile(UniqueFd file);

  // The loader skips a 32-bit library.
  bool is_32_bit() const { return is_32_bit_; }

  // At most `limit` bytes of a section.
  std::string Section(std::string_view name, uint64_t limit) const;

  // The name by which programs ask for it. Empty if it has none.
  std::string SoName() const;

  // The libraries that it links to.
  std::vector<std::string> Needed() const;

  // The folders in its RPATH or RUNPATH, with $ORIGIN not replaced.
  std::vector<std::string> RunPath() const;

  // The GPU code inside: "sm_90" for machine code and "compute_90" for PTX.
  std::vector<std::string> GpuArchitectures() const;

 private:
  struct Extent {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  std::string Bytes(uint64_t offset, uint64_t size) const;
  std::vector<std::string> DynamicStrings(int64_t tag) const;
  template <typename Struct>
  std::optional<Struct> StructAt(uint64_t offset) const;

  UniqueFd file_;
  bool is_32_bit_ = false;
  std::map<std::string, Extent, std::less<>> sections_;
};

}  // namespace gpugate

#endif  // GPUGATE_AGENT_INVENTORY_ELF_H_
