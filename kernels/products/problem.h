#ifndef GPUGATE_KERNELS_PRODUCTS_PROBLEM_H_
#define GPUGATE_KERNELS_PRODUCTS_PROBLEM_H_

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "kernels/data/tensor.h"
#include "kernels/products/product.h"
#include "kernels/products/reference_kernels.h"
#include "kernels/runner/harness.h"

namespace gpugate {

// The tensors of a Product on the GPU, with random inputs.
class Problem {
 public:
  // Its inputs are the same every time, and each `variant` has others.
  static absl::StatusOr<Problem> Create(Harness& harness, const Product& product,
                                        uint64_t variant = 0);

  const Tensor& a() const { return a_; }
  const Tensor& b() const { return b_; }
  const Tensor& c() const { return c_; }
  const Tensor& bias() const { return bias_; }
  cudaStream_t stream() const { return stream_; }
  Output output() const { return OutputOf(c_); }

  template <typename Operation>
  absl::Status Enqueue(Operation& operation) const {
    return operation.Enqueue(a_.data(), b_.data(), c_.data(), stream_);
  }

  // Every element counts in a checksum of its column, and the CPU works out a few in full.
  absl::Status Verify() const;

  // Adds the output and every check to an operation that works out this product, which must not
  // outlive the problem.
  TimedOperation WithChecks(TimedOperation operation);
  // The same with no fingerprint, for a benchmark that is not about this product.
  TimedOperation WithVerifier(TimedOperation operation);

 private:
  Problem() = default;

  absl::Status Fill() const;
  absl::Status MakeExact();
  absl::StatusOr<DeviceBuffer<SampledElement>> TakeSample() const;
  absl::StatusOr<double> Error() const;
  double AllowedError() const;
  absl::Status VerifyEveryElement() const;
  absl::Status VerifyElement(unsigned row, unsigned column) const;

  Product product_;
  uint64_t fresh_seed_ = 0;
  cudaStream_t stream_ = nullptr;
  Tensor a_;
  Tensor b_;
  Tensor c_;
  Tensor bias_;
};

// An Operation is a library's way of working out a product. It has Options, a static Plan(options),
// and Enqueue(a, b, c, stream). One that keeps something of its inputs also has ForgetInputs().

// A burst must be short. Once the GPU reaches its power limit, the rate depends on the cooling and
// not on the software.
struct Burst {
  int samples = 10;
  std::optional<double> bytes;  // To report in place of the operations.
};

// It is planned here, unless it has been `planned` ahead.
template <typename Operation>
absl::StatusOr<Samples> MeasureRate(Harness& harness, const Product& product,
                                    const typename Operation::Options& shape, Burst burst = {},
                                    std::optional<Operation> planned = {}) {
  ASSIGN_OR_RETURN(Problem problem, Problem::Create(harness, product));
  // Some operations add a bias to it.
  // NOLINTNEXTLINE(misc-const-correctness,performance-unnecessary-copy-initialization)
  typename Operation::Options options = shape;
  if constexpr (requires { options.bias; }) options.bias = problem.bias().data();
  ASSIGN_OR_RETURN(Operation operation, planned ? absl::StatusOr<Operation>(*std::move(planned))
                                                : Operation::Plan(options));
  const double work = burst.bytes.value_or(product.Operations());
  // Short calls are timed several at a time. Otherwise the events between them, and the host's
  // speed, would affect the result.
  const bool is_short = work < 1e11;
  // NOLINTNEXTLINE(misc-const-correctness): some operations change it below.
  TimedOperation timed = problem.WithChecks({
      .warm_ups = burst.samples / 5,
      .samples = burst.samples,
      .calls_per_sample = is_short ? 4 : 1,
      .queue_ahead = is_short,
      .is_hot = true,
      .work = work,
      .call = [&] { return problem.Enqueue(operation); },
  });
  if constexpr (requires { operation.ForgetInputs(); }) {
    timed.make_exact = [&, refill = timed.make_exact] {
      operation.ForgetInputs();
      return refill();
    };
  }
  return harness.Measure(timed);
}

// From loading the library, if it is not loaded yet, to the first result.
template <typename Operation>
absl::StatusOr<Samples> MeasureFirstCall(Harness& harness, const Product& product,
                                         const typename Operation::Options& options) {
  ASSIGN_OR_RETURN(Problem problem, Problem::Create(harness, product));
  // Out here, so that tearing it down is not timed.
  std::optional<Operation> operation;
  return harness.Measure(problem.WithVerifier({
      .timer = Timer::kHostClock,
      .warm_ups = 0,
      .samples = 1,
      .call = [&]() -> absl::Status {
        if (!operation) {
          ASSIGN_OR_RETURN(Operation planned, Operation::Plan(options));
          operation.emplace(std::move(planned));
        } else if constexpr (requires { operation->ForgetInputs(); }) {
          operation->ForgetInputs();
        }
        RETURN_IF_ERROR(problem.Enqueue(*operation));
        return CudaStatus(cudaStreamSynchronize(problem.stream()), "the first call");
      },
  }));
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_PRODUCTS_PROBLEM_H_
