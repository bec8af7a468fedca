#include "common/model/suites.h"

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "common/model/names.h"
#include "common/model/results.h"

namespace gpugate {

absl::StatusOr<std::vector<std::string>> SuitePatterns(std::string_view suite) {
  if (suite == "all") return std::vector<std::string>{"*"};
  // Before 2.29.7 NCCL gets a one-rank average wrong, which would fail every workstation. So would
  // the tail of attention, which cuDNN gets wrong on Hopper before 9.26.
  if (suite == "full")
    return std::vector<std::string>{"*", "!nccl/*/avg", "!attention/negative_logits/tail"};
  if (suite == "nccl") return std::vector<std::string>{"nccl"};
  if (suite == kSoakSuite) return std::vector<std::string>{"soak"};
  if (suite == kLinksSuite) return std::vector<std::string>{"nccl/all_reduce/256MiB"};
  if (std::string_view name = suite; absl::ConsumePrefix(&name, kWorkloadSuitePrefix)) {
    RETURN_IF_ERROR(CheckName("workload", name));
    return std::vector{absl::StrCat(kWorkloadPrefix, name)};
  }
  if (suite != kDefaultSuite) {
    return absl::InvalidArgumentError(
        absl::StrCat("there is no suite \"", suite,
                     "\"; the suites are: quick, full, nccl, all, links, soak, workload-NAME"));
  }
  // Each benchmark is listed by name, so that a new one cannot match a pattern and slow the suite.
  return std::vector<std::string>{
      "startup/context",   "startup/cublas",     "memory/copy",          "memory/triad",
      "memory/read",       "fma/fp32",           "gemm/fp32/4096",       "gemm/tf32/4096",
      "gemm/bf16/8192",    "streams/4",          "transfer/h2d/pinned",  "transfer/d2h/pinned",
      "launch/async",      "launch/sync",        "driver/pointer/host",  "driver/pointer/device",
      "driver/round_trip", "nccl/all_reduce/8B", "nccl/all_reduce/1MiB", "nccl/all_reduce/256MiB",
      "host/gemm/fp64",    "host/memory/copy"};
}

absl::Status CheckOwnSuiteName(std::string_view name) {
  RETURN_IF_ERROR(CheckName("suite", name));
  // Version 0.1 let users take these names.
  if (name == kSoakSuite || name.starts_with(kWorkloadSuitePrefix)) return absl::OkStatus();
  if (SuitePatterns(name).ok() || name == kImportedSuite || name.starts_with(kLinksSuite)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the suite name \"", name, "\" is gpugate's own"));
  }
  return absl::OkStatus();
}

}  // namespace gpugate
