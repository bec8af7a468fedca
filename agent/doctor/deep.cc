#include "agent/doctor/deep.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "agent/doctor/check.h"
#include "agent/inventory/stacks.h"
#include "common/base/child_process.h"
#include "common/base/files.h"
#include "common/base/text.h"

namespace gpugate {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view kKernel = R"(#include <cstdio>
__global__ void Square(int* value) { *value *= *value; }
int main() {
  int value = 12, *copy = nullptr;
  cudaError_t error = cudaMalloc(&copy, sizeof(value));
  if (!error) error = cudaMemcpy(copy, &value, sizeof(value), cudaMemcpyHostToDevice);
  if (!error) { Square<<<1, 1>>>(copy); error = cudaGetLastError(); }
  if (!error) error = cudaMemcpy(&value, copy, sizeof(value), cudaMemcpyDeviceToHost);
  if (error) printf("CUDA error %d: %s\n", error, cudaGetErrorString(error));
  else if (value != 144) printf("12 squared came out as %d\n", value);
  return value != 144;
}
)";

struct Script {
  std::string_view setup;
  std::string_view operation;  // An expression whose value is 30, computed on the GPU.
};

// Each uses a matrix product if the framework has one, so that cuBLAS is tried too.
Script ScriptFor(std::string_view framework) {
  if (framework == "PyTorch") {
    return {"import torch", "(lambda x: x @ x.T)(torch.arange(5., device='cuda')[None]).item()"};
  }
  if (framework == "CuPy")
    return {"import cupy", "(lambda x: x @ x.T)(cupy.arange(5.)[None]).item()"};
  if (framework == "MXNet") {
    return {"import mxnet",
            "(lambda x: mxnet.nd.dot(x, x))(mxnet.nd.arange(5, ctx=mxnet.gpu())).asscalar()"};
  }
  return {R"(from nvidia.dali import pipeline_def, types
@pipeline_def(batch_size=1, num_threads=1, device_id=0)
def product():
    return types.Constant([5], device='gpu') * 6
def run():
    pipeline = product()
    pipeline.build()
    return pipeline.run()[0].as_cpu().as_array().item())",
          "run()"};
}

// With `after_fork`, the operation runs in a forked child, as a data loader's worker would.
std::string Program(const Script& script, bool after_fork) {
  return absl::StrCat("import os, sys\n", script.setup, "\n",
                      after_fork ? "if os.fork(): sys.exit(os.wait()[1] != 0)\n" : "",
                      "value = ", script.operation,
                      "\nif value != 30: sys.exit(f'30 came out as {value}')\n");
}

bool IsForkFailure(std::string_view output) {
  return absl::StrContains(output, "Cannot re-initialize CUDA in forked subprocess") ||
         absl::StrContains(output, "cudaErrorInitializationError") ||
         absl::StrContains(output, "CUDA initialized before forking") ||
         absl::StrContains(output, "initialization error");
}

// Compilers say what matters first, and Python says it last.
std::string Cause(std::string_view output) {
  if (!absl::StrContains(output, "Traceback")) {
    for (const std::string_view line : absl::StrSplit(output, '\n')) {
      if (absl::StrContains(line, "error") || absl::StrContains(line, "fatal"))
        return Printable(line);
    }
  }
  return LastLine(output);
}

class DeepChecks {
 public:
  DeepChecks(const DeepOptions& options, v1::DoctorReport& report)
      : options_(options), report_(report) {}

  absl::Status TryCompiler(const CheckContext& context) {
    const std::string name = "compile and run a kernel";
    if (context.toolkit == nullptr || context.toolkit->nvcc().empty())
      return Skip(name, "there is no nvcc");
    ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
    const std::string program = folder.path() / "kernel";
    RETURN_IF_ERROR(WriteFileDurably(program + ".cu", kKernel));
    Words compile = {context.toolkit->nvcc(), program + ".cu", "-o", program};
    if (!context.stack.gcc().path().empty())
      compile.push_back("-ccbin=" + context.stack.gcc().path());
    if (!context.gpus.empty() && context.gpus.front().compute_capability.known()) {
      const DottedVersion& gpu = context.gpus.front().compute_capability;
      compile.push_back(absl::StrCat("-arch=sm_", gpu[0], gpu[1]));
    }
    Environment environment = EnvironmentFor(context.stack, options_.environment);
    environment["TMPDIR"] = folder.path();
    environment.try_emplace("PATH", "/usr/bin:/bin");

    ASSIGN_OR_RETURN(const Attempt built, Try(compile, environment));
    const Diagnosis diagnosis = {
        .id = "compile-failed",
        .summary = "nvcc cannot compile a small kernel",
        .evidence = {absl::StrJoin(compile, " ")},
        .fix = context.HowToInstall("--reinstall g++ cuda-toolkit", "gcc-c++ cuda-toolkit")};
    if (!Record("compile a kernel", built, diagnosis)) return absl::OkStatus();
    if (context.gpus.empty()) return Skip("run the kernel", "there is no GPU");
    ASSIGN_OR_RETURN(const Attempt ran, Try({program}, environment));
    Record("run the kernel", ran,
           {.id = "kernel-failed",
            .summary = "a kernel from this toolkit does not run",
            .evidence = {Cite("toolkit", context.toolkit->version())},
            .fix = "sudo dmesg | grep -E 'NVRM|Xid'"});
    return absl::OkStatus();
  }

  absl::Status TryFramework(const CheckContext& context, const v1::Framework& framework) {
    const std::string name = "run " + framework.name();
    const std::string& python = context.stack.python();
    if (python.empty()) return Skip(name, "its environment has no python");
    if (framework.built_for().value().empty())
      return Skip(name, "it is not known to be built for CUDA");
    if (context.gpus.empty()) return Skip(name, "there is no GPU");
    // The stack's folders are not put first, because the user's Python would not do so either.
    Environment environment = options_.environment;
    for (const auto& [key, value] : context.stack.settings()) environment[key] = value;
    ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
    environment["PYTHONDONTWRITEBYTECODE"] = "1";
    environment["CUPY_CACHE_DIR"] = environment["CUDA_CACHE_PATH"] = folder.path();
    const Script script = ScriptFor(framework.name());
    // The script is a file, because with -c Python would import a torch.py in the current folder.
    const std::string file = folder.path() / "operation.py";

    for (const bool after_fork : {false, true}) {
      RETURN_IF_ERROR(WriteFileDurably(file, Program(script, after_fork)));
      ASSIGN_OR_RETURN(const Attempt attempt, Try({python, file}, environment));
      const bool fork_failure = !attempt.failure.empty() &&
                                (after_fork || absl::StrContains(attempt.output, "fork")) &&
                                IsForkFailure(attempt.output);
      const Diagnosis failed = {
          .id = "framework-failed",
          .subject = framework.name(),
          .summary = absl::StrCat(framework.name(), " cannot run one operation on the GPU",
                                  after_fork ? " in a forked child" : ""),
          .evidence = {python},
          .fix = absl::StrCat(context.Pip(), " install --force-reinstall ",
                              Quoted(framework.package()))};
      const Diagnosis forked = {
          .id = "cuda-before-fork",
          .subject = framework.name(),
          .summary = absl::StrCat("CUDA is initialised before fork, so ", framework.name(),
                                  " fails in forked workers; start them with spawn"),
          .evidence = {python},
          .fix = Quoted(python) +
                 " -c 'import multiprocessing, runpy, sys; "
                 "multiprocessing.set_start_method(\"spawn\"); "
                 "sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name=\"__main__\")' SCRIPT.py"};
      if (!Record(after_fork ? name + " after a fork" : name, attempt,
                  fork_failure ? forked : failed, after_fork))
        break;
    }
    return absl::OkStatus();
  }

 private:
  struct Attempt {
    std::string failure;  // Empty for a success.
    std::string output;
  };

  absl::StatusOr<Attempt> Try(const Words& words, const Environment& environment) const {
    const auto child = ChildProcess::Spawn({.arguments = words, .environment = environment});
    if (!child.ok()) return Attempt{.failure = Printable(child.status().message())};
    const std::optional<int> status = (*child)->Wait(options_.timeout, options_.cancelled);
    if (options_.cancelled()) return absl::CancelledError("interrupted");
    Attempt attempt = {.output = (*child)->Output(/*most=*/size_t{1} << 16U)};
    if (!status) {
      attempt.failure = "it did not finish within " + absl::FormatDuration(options_.timeout);
    } else if (*status != 0) {
      const std::string cause = Cause(attempt.output);
      attempt.failure =
          absl::StrCat("it ", DescribeExit(*status), cause.empty() ? "" : ": ", cause);
    }
    return attempt;
  }

  absl::Status Skip(const std::string& name, std::string_view reason) {
    v1::Proof& proof = *report_.add_proofs();
    proof.set_name(name);
    proof.set_status(v1::STATUS_SKIPPED);
    proof.set_message(reason);
    return absl::OkStatus();
  }

  // Returns whether the attempt succeeded.
  bool Record(const std::string& name, const Attempt& attempt, Diagnosis diagnosis,
              bool only_a_warning = false) {
    v1::Proof& proof = *report_.add_proofs();
    proof.set_name(name);
    proof.set_status(attempt.failure.empty() ? v1::STATUS_OK : v1::STATUS_ERROR);
    proof.set_message(attempt.failure);
    if (attempt.failure.empty()) return true;
    diagnosis.evidence.push_back(attempt.failure);
    *report_.add_findings() =
        ToFindings({only_a_warning ? Warning(diagnosis) : Error(diagnosis)}, {}).front();
    return false;
  }

  const DeepOptions& options_;
  v1::DoctorReport& report_;
};

}  // namespace

absl::Status ExamineDeeply(const v1::Inventory& inventory, const v1::InstalledStack& stack,
                           const DeepOptions& options, v1::DoctorReport& report) {
  DeepChecks checks(options, report);
  const CheckContext context(inventory, stack);
  RETURN_IF_ERROR(checks.TryCompiler(context));
  for (const v1::InstalledStack& other : inventory.stacks()) {
    if (&other != &stack && !(context.is_default() && other.active_python())) continue;
    for (const v1::Framework& framework : other.frameworks()) {
      RETURN_IF_ERROR(checks.TryFramework(CheckContext(inventory, other), framework));
    }
  }
  return absl::OkStatus();
}

}  // namespace gpugate
