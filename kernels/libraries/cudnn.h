#ifndef GPUGATE_KERNELS_LIBRARIES_CUDNN_H_
#define GPUGATE_KERNELS_LIBRARIES_CUDNN_H_

#include <cudnn.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/cuda/handles.h"

namespace gpugate {

struct CudnnApi;

// As the library packs it.
absl::StatusOr<size_t> CudnnVersion();

// A graph of cuDNN's back-end interface, which runs by the heuristic's first choice, as in the
// frameworks. The first error in describing it is kept for Plan to return.
class CudnnGraph {
 public:
  using Descriptor = cudnnBackendDescriptor_t;
  using Extents = std::vector<int64_t>;

  // Points at its values, so it must not outlive the expression that makes it.
  struct Attribute {
    template <typename T>
    Attribute(cudnnBackendAttributeName_t which, cudnnBackendAttributeType_t of, const T& value)
        : name(which), type(of), values(static_cast<const void*>(&value)) {}
    template <typename T>
    Attribute(cudnnBackendAttributeName_t which, cudnnBackendAttributeType_t of,
              const std::vector<T>& list)
        : name(which),
          type(of),
          count(std::ssize(list)),
          values(static_cast<const void*>(list.data())) {}
    // It is left out if `descriptor` is null.
    Attribute(cudnnBackendAttributeName_t which, const Descriptor& descriptor)
        : Attribute(which, CUDNN_TYPE_BACKEND_DESCRIPTOR, descriptor) {
      if (descriptor == nullptr) count = 0;
    }

    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count = 1;
    const void* values;
  };

  struct Layout {
    Extents extents;
    Extents strides;  // If it is empty, the last extent runs fastest.
    cudnnDataType_t type = CUDNN_DATA_FLOAT;
    Descriptor offsets = nullptr;  // Of each sequence, if they are packed.
  };

  struct Node {
    Descriptor descriptor = nullptr;
    Layout layout;
  };

  static absl::StatusOr<std::unique_ptr<CudnnGraph>> Create();

  explicit CudnnGraph(const CudnnApi& api) : api_(api) {}
  CudnnGraph(const CudnnGraph&) = delete;
  CudnnGraph& operator=(const CudnnGraph&) = delete;
  ~CudnnGraph();

  // The kinds of tensor. Execute is given the arguments, by their positions.
  Node Argument(size_t position, const Layout& layout);
  Node Intermediate(const Layout& layout);  // It never reaches memory.
  Node Scratch(const Layout& layout);       // Of floats.
  Node Constants(const std::vector<int32_t>& values);
  Node Scalar(float value);

  Descriptor Make(cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes);
  void AddOperation(cudnnBackendDescriptorType_t type, std::initializer_list<Attribute> attributes);

  // Unimplemented if no engine takes the graph. It holds little memory on the GPU.
  absl::Status Plan(cudnnBackendHeurMode_t heuristic);

  absl::Status Execute(const std::vector<void*>& arguments, cudaStream_t stream);
  // Frees what the first Execute allocated.
  void ReleaseWorkspace();

 private:
  enum class Place { kMemory, kNowhere, kByValue };

  absl::Status Check(cudnnStatus_t status, std::string_view doing) const;
  absl::StatusOr<Descriptor> CreateDescriptor(cudnnBackendDescriptorType_t type);
  absl::StatusOr<Descriptor> TryToMake(cudnnBackendDescriptorType_t type,
                                       std::initializer_list<Attribute> attributes);
  Node Describe(Layout layout, Place place, void* address = nullptr);
  absl::Status Choose(Descriptor graph, cudnnBackendHeurMode_t heuristic);
  absl::Status Bind(const std::vector<void*>& arguments, cudaStream_t stream);

  const CudnnApi& api_;
  cudnnHandle_t handle_ = nullptr;
  absl::Status status_;
  std::vector<Descriptor> descriptors_;
  std::vector<Descriptor> operations_;
  Descriptor plan_ = nullptr;
  int64_t last_id_ = 0;
  // These three are by the tensors' ids.
  std::map<int64_t, void*> addresses_;
  std::map<int64_t, size_t> positions_;
  std::map<int64_t, size_t> scratch_bytes_;
  std::deque<float> scalars_;
  std::vector<DeviceBuffer<int32_t>> constants_;

  std::vector<void*> bound_;
  Descriptor pack_ = nullptr;
  std::vector<DeviceBuffer<std::byte>> workspace_;
};

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_LIBRARIES_CUDNN_H_
