#include "common/suites.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "common/names.h"

namespace gpugate {

absl::StatusOr<std::vector<std::string>> SuitePatterns(std::string_view suite) {
  if (suite == "all") return std::vector<std::string>{"*"};
  if (suite == "nccl") return std::vector<std::string>{"nccl"};
  if (suite == kLinksSuite) return std::vector<std::string>{"nccl/all_reduce/256MiB"};
  if (suite != kDefaultSuite && suite != "full") {
    return absl::InvalidArgumentError(absl::StrCat(
        "there is no suite \"", suite, "\"; the suites are: quick, full, nccl, all, links"));
  }
  // By name, so that a new benchmark never slips into the suite and slows it.
  std::vector<std::string> patterns = {"startup/context",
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
  // Rollouts are gated on this one, so it takes only benchmarks that have run on a GPU.
  // Before 2.29.7 NCCL gets a one-rank average wrong, which would fail every workstation.
  if (suite == "full") patterns.insert(patterns.end(), {"nccl", "!nccl/*/avg"});
  return patterns;
}

absl::Status CheckOwnSuiteName(std::string_view name) {
  RETURN_IF_ERROR(CheckName("suite", name));
  if (SuitePatterns(name).ok() || name == kImportedSuite || name.starts_with(kLinksSuite)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the suite name \"", name, "\" is gpugate's own"));
  }
  return absl::OkStatus();
}

}  // namespace gpugate
