#ifndef GPUGATE_AGENT_WORKLOADS_ELEMENT_TYPES_H_
#define GPUGATE_AGENT_WORKLOADS_ELEMENT_TYPES_H_

#include <span>
#include <string_view>

namespace gpugate {

// How an array's elements are stored, in little-endian order.
struct StoredType {
  std::string_view name;        // As safetensors has it, such as "BF16".
  std::string_view numpy_name;  // Such as "f4".
  size_t bytes;
  void (*decode)(const char* stored, std::span<double> elements);
};

// By either name. Null if it is not known.
const StoredType* FindStoredType(std::string_view name);

}  // namespace gpugate

#endif  // GPUGATE_AGENT_WORKLOADS_ELEMENT_TYPES_H_
