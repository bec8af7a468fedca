#include "common/suites.h"

#include "absl/strings/str_cat.h"

namespace gpugate {

absl::StatusOr<std::vector<std::string>> SuitePatterns(std::string_view suite) {
  if (suite == "full") return std::vector<std::string>{"*"};
  if (suite == "nccl") return std::vector<std::string>{"nccl"};
  if (suite == kLinksSuite) return std::vector<std::string>{"nccl/all_reduce/256MiB"};
  if (suite != kDefaultSuite) {
    return absl::InvalidArgumentError(absl::StrCat("there is no suite \"", suite,
                                                   "\"; the suites are: quick, full, nccl, links"));
  }
  // By name, so that a new benchmark never slips into the suite and slows it.
  return std::vector<std::string>{"startup/context",
                                  "startup/cublas",
                                  "memory/copy",
                                  "memory/triad",
                                  "memory/read",
                                  "fma/fp32",
                                  "gemm/fp32/4096",
                                  "gemm/tf32/4096",
                                  "gemm/bf16/8192",
                                  "streams/4",
                                  "transfer/h2d/pinned",
                                  "transfer/d2h/pinned",
                                  "launch/async",
                                  "launch/sync",
                                  "nccl/all_reduce/8B",
                                  "nccl/all_reduce/1MiB",
                                  "nccl/all_reduce/256MiB",
                                  "host/gemm/fp64",
                                  "host/memory/copy"};
}

}  // namespace gpugate
