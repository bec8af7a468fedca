#include <functional>
#include <iostream>

#include "absl/log/log.h"
#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/support/command.h"
#include "common/base/files.h"
#include "common/base/steady_time.h"
#include "common/model/names.h"
#include "coordinator/rollouts/kubernetes/in_cluster_api.h"
#include "formats/reports/json.h"

namespace gpugate {
namespace {

using kubernetes::Object;

// What the chart's agent pod asks Kubernetes, so that the agent itself need know nothing of it.
// resourceVersion=0 lets the API server answer from its cache, which a large fleet needs.
class Kubernetes final : public Command {
 public:
  void Declare(Flags& flags) override {
    Flags labels = Add(flags, "labels", "Print the node's labels, as --labels-file takes them",
                       [this] { return file_.empty() ? PrintLabels() : KeepLabelsFile(); });
    labels.Add("--keep-file", file_, "Keep them up to date in this file instead, until stopped");
    labels.Add("--interval", interval_, "How often to read them again");
    Add(flags, "free", "Exit with 1 if a pod has GPUs on the node, as --free-command takes it",
        [this] { return SayIfFree(); });
  }

  absl::StatusOr<ExitStatus> Run() override {
    RETURN_IF_ERROR(CheckName("node", node_));
    return action_();
  }

 private:
  using Action = std::function<absl::StatusOr<ExitStatus>()>;

  Flags Add(Flags& flags, const std::string& name, const std::string& help, const Action& action) {
    Flags own = flags.AddCommand(name, help, [this, action] { action_ = action; });
    own.Add("--node", node_, "The node's name in Kubernetes",
            {.required = true, .environment = "NODE_NAME"});
    own.Add("--service-account", service_account_, "The folder with the pod's token and ca.crt",
            {.environment = kubernetes::kServiceAccountVariable});
    AddFormatFlag(own, format_);
    return own;
  }

  absl::StatusOr<std::string> ReadLabels() const {
    ASSIGN_OR_RETURN(const Object node,
                     kubernetes::GetInCluster(service_account_,
                                              "/api/v1/nodes/" + node_ + "?resourceVersion=0"));
    if (format_ == "json")
      return Json(kubernetes::Field(node, {"metadata", "labels"}).struct_value());
    std::string lines;
    for (const auto& [key, value] : kubernetes::LabelsOf(node)) {
      absl::StrAppend(&lines, key, "=", value, "\n");
    }
    return lines;
  }

  absl::StatusOr<ExitStatus> PrintLabels() const {
    ASSIGN_OR_RETURN(const std::string labels, ReadLabels());
    std::cout << labels;
    return kExitPass;
  }

  // While Kubernetes does not answer, the last labels stand.
  absl::StatusOr<ExitStatus> KeepLabelsFile() const {
    ShowLogs();
    CatchStopSignals();
    absl::Status previous;
    for (absl::Time next = SteadyNow(); !StopRequested(); absl::SleepFor(absl::Milliseconds(100))) {
      if (SteadyNow() < next) continue;
      const absl::StatusOr<std::string> labels = ReadLabels();
      LOG_IF(WARNING, !labels.ok() && labels.status() != previous) << labels.status().message();
      previous = labels.status();
      if (labels.ok() && labels != ReadFile(file_)) {
        RETURN_IF_ERROR(WriteFileDurably(file_, *labels));
      }
      next = SteadyNow() + interval_;
    }
    return kExitPass;
  }

  absl::StatusOr<ExitStatus> SayIfFree() const {
    ASSIGN_OR_RETURN(const Object pods,
                     kubernetes::GetInCluster(
                         service_account_,
                         "/api/v1/pods?resourceVersion=0&fieldSelector=spec.nodeName%3D" + node_));
    const std::string use = kubernetes::DescribeGpuUse(kubernetes::ObjectsIn(pods));
    if (format_ == "json") {
      Object answer;
      kubernetes::MutableField(answer, {"free"}).set_bool_value(use.empty());
      kubernetes::MutableField(answer, {"reason"}).set_string_value(use);
      std::cout << Json(answer);
    } else {
      std::cout << (use.empty() ? "no pod has GPUs" : use) << '\n';
    }
    return use.empty() ? kExitPass : kExitFail;
  }

  Action action_;
  std::string node_;
  std::string service_account_ = kubernetes::kUsualServiceAccount;
  std::string file_;
  absl::Duration interval_ = absl::Seconds(30);
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> KubernetesCommand() { return std::make_unique<Kubernetes>(); }

}  // namespace gpugate
