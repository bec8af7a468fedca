#include "coordinator/rollouts/gpu_operator.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "absl/status/status_macros.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "coordinator/rollouts/kubernetes/upgrade_slots.h"
#include "formats/reports/values.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

using kubernetes::EraseField;
using kubernetes::Field;
using kubernetes::Items;
using kubernetes::Labels;
using kubernetes::LabelsOf;
using kubernetes::MutableField;
using kubernetes::NameOf;
using kubernetes::Object;
using kubernetes::Objects;
using kubernetes::Text;
using Node = v1::RolloutNode;

constexpr kubernetes::Resource kPolicies = {.path = "/apis/nvidia.com/v1/clusterpolicies",
                                            .name = "clusterpolicies.nvidia.com"};
constexpr kubernetes::Resource kDrivers = {.path = "/apis/nvidia.com/v1alpha1/nvidiadrivers",
                                           .name = "nvidiadrivers.nvidia.com"};
constexpr kubernetes::Resource kGpuClusters = {.path = "/apis/nvidia.com/v1alpha1/gpuclusters",
                                               .name = "gpuclusters.nvidia.com"};
constexpr std::string_view kStateLabel = kubernetes::kUpgradeStateLabel;
// Names the NVIDIADriver whose pod a node runs.
constexpr std::string_view kOwnerLabel = "nvidia.com/gpu-operator.driver.owner";
constexpr std::string_view kSkipLabel = "nvidia.com/gpu-driver-upgrade.skip";

// A cordon would not do: the operator lifts its own before any verdict.
constexpr std::string_view kTaint = "gpugate/rollout";
constexpr std::string_view kReasonAnnotation = "gpugate/reason";
// Tells gpugate's skip labels from a person's.
constexpr std::string_view kHeldAnnotation = "gpugate/held";

const std::string& Label(const Object& node, std::string_view key) {
  return Text(node, {"metadata", "labels", key});
}

void SetLabel(Object& node, std::string_view key, std::string_view value) {
  MutableField(node, {"metadata", "labels", key}).set_string_value(value);
}

bool IsSkipped(const Object& node) { return Label(node, kSkipLabel) == "true"; }

bool IsCordoned(const Object& node) { return Field(node, {"spec", "unschedulable"}).bool_value(); }

bool IsHeld(const Object& node) {
  return IsSkipped(node) && !Text(node, {"metadata", "annotations", kHeldAnnotation}).empty();
}

void Hold(Object& node) {
  if (IsSkipped(node)) return;
  SetLabel(node, kSkipLabel, "true");
  MutableField(node, {"metadata", "annotations", kHeldAnnotation}).set_string_value("true");
}

void LetGo(Object& node) {
  if (!IsHeld(node)) return;
  EraseField(node, {"metadata", "labels"}, kSkipLabel);
  EraseField(node, {"metadata", "annotations"}, kHeldAnnotation);
}

// The operator never tries a failed node again by itself.
void RetryIfFailed(Object& node) {
  if (Label(node, kStateLabel) == "upgrade-failed") SetLabel(node, kStateLabel, "upgrade-required");
}

void RemoveTaint(Object& node) {
  if (Items(node, {"spec", "taints"}).empty()) return;
  google::protobuf::erase_if(
      *MutableField(node, {"spec", "taints"}).mutable_list_value()->mutable_values(),
      [](const Object& taint) { return Text(taint, {"key"}) == kTaint; });
}

absl::Status CheckTolerates(const Object& owner, kubernetes::Path path, std::string_view where) {
  const bool tolerates = std::ranges::any_of(Items(owner, path), [](const Object& toleration) {
    const std::string& key = Text(toleration, {"key"});
    const std::string& effect = Text(toleration, {"effect"});
    return Text(toleration, {"operator"}) == "Exists" && (key.empty() || key == kTaint) &&
           (effect.empty() || effect == "NoSchedule");
  });
  if (tolerates) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("the pods of the ", Text(owner, {"kind"}), " ", NameOf(owner),
                   " could not start on a node that is out of service; add {key: ", kTaint,
                   ", operator: Exists} to its ", where));
}

Labels SelectorOf(const Object& driver) {
  if (!Field(driver, {"spec", "nodeSelector"}).has_struct_value()) {
    return {{"nvidia.com/gpu.present", "true"}};
  }
  return kubernetes::TextMap(driver, {"spec", "nodeSelector"});
}

bool IsDefault(const Object& driver) { return Field(driver, {"spec", "default"}).bool_value(); }

// As the operator assigns them: the default gets the nodes that no other selects.
std::vector<const Object*> OwnersOf(const Labels& labels, const Objects& drivers) {
  std::vector<const Object*> owners;
  for (const Object& driver : drivers) {
    if (!IsDefault(driver) && std::ranges::includes(labels, SelectorOf(driver))) {
      owners.push_back(&driver);
    }
  }
  const auto fallback = std::ranges::find_if(drivers, IsDefault);
  if (owners.empty() && fallback != drivers.end()) owners.push_back(&*fallback);
  return owners;
}

// The one label that stands between a node and `driver`. Never one that states a fact of the node.
std::optional<v1::DriverLabel> LabelFor(const Labels& labels, const Object& driver) {
  static constexpr LazyRE2 kFact = {R"((.*\.)?(nvidia\.com|kubernetes\.io|k8s\.io)/.*)"};
  std::vector<std::pair<std::string, std::string>> missing;
  std::ranges::set_difference(SelectorOf(driver), labels, std::back_inserter(missing));
  if (IsDefault(driver) || missing.size() != 1 || RE2::FullMatch(missing.front().first, *kFact)) {
    return std::nullopt;
  }
  v1::DriverLabel label;
  label.set_key(missing.front().first);
  label.set_after(missing.front().second);
  if (labels.contains(label.key())) label.set_before(labels.at(label.key()));
  return label;
}

absl::StatusOr<v1::DriverLabel> PlanMove(const Object& node, const Objects& drivers,
                                         const std::string& version) {
  const Labels labels = LabelsOf(node);
  std::vector<v1::DriverLabel> ways;
  for (const Object& driver : drivers) {
    if (Text(driver, {"spec", "version"}) != version) continue;
    if (const auto label = LabelFor(labels, driver)) ways.push_back(*label);
  }
  if (ways.size() != 1) {
    return absl::FailedPreconditionError(absl::StrCat(
        ways.empty() ? "no" : "more than one", " NVIDIADriver of version ", version,
        " is one label away from ", NameOf(node),
        "; there must be one, with a nodeSelector such as {gpugate/driver: \"", version, "\"}"));
  }
  Labels moved = labels;
  moved[ways.front().key()] = ways.front().after();
  std::vector<const Object*> owners = OwnersOf(moved, drivers);
  if (owners.size() > 1) {
    return absl::FailedPreconditionError(
        absl::StrCat("the NVIDIADrivers ", NameOf(*owners[0]), " and ", NameOf(*owners[1]),
                     " would both select ", NameOf(node), "; have both select by ",
                     ways.front().key(), ", or make the old one the default"));
  }
  // The old one's pod has to come back in a rollback.
  std::ranges::copy(OwnersOf(labels, drivers), std::back_inserter(owners));
  for (const Object* owner : owners) {
    RETURN_IF_ERROR(CheckTolerates(*owner, {"spec", "tolerations"}, "spec.tolerations"));
  }
  return ways.front();
}

// The operator looks at a node again only when this label changes, or one that its present owner
// selects by; and the default NVIDIADriver selects by none.
void NameOwner(Object& node, const Objects& drivers) {
  if (Label(node, kOwnerLabel).empty()) return;
  const std::vector<const Object*> owners = OwnersOf(LabelsOf(node), drivers);
  if (owners.size() == 1) SetLabel(node, kOwnerLabel, NameOf(*owners.front()));
}

// OLM's ClusterPolicy names no image, and takes one from the operator's environment. A version
// alone is then invalid, and no version would bring that image back.
absl::Status CheckPolicyNamesImage(const Object& policy) {
  for (const char* part : {"repository", "image", "version"}) {
    if (!Text(policy, {"spec", "driver", part}).empty()) continue;
    return absl::FailedPreconditionError(
        absl::StrCat("the ClusterPolicy ", NameOf(policy), " has no spec.driver.", part,
                     "; set repository, image and version to the driver that the nodes have now"));
  }
  return absl::OkStatus();
}

// Helm 4 and Argo CD apply on the server, which refuses to change a field that another has written.
void DisownFields(Object& object) {
  if (Items(object, {"metadata", "managedFields"}).empty()) return;
  google::protobuf::erase_if(
      *MutableField(object, {"metadata", "managedFields"}).mutable_list_value()->mutable_values(),
      [](const Object& entry) { return Text(entry, {"manager"}) == kubernetes::kFieldManager; });
}

absl::Status CheckPolicyUpgrades(const Object& policy, const std::string& version) {
  const Object& driver = Field(policy, {"spec", "driver"});
  if (Field(driver, {"enabled"}).has_bool_value() && !Field(driver, {"enabled"}).bool_value()) {
    return absl::FailedPreconditionError(
        "the GPU Operator does not manage this cluster's drivers; use --commands FILE");
  }
  if (!Field(driver, {"upgradePolicy", "autoUpgrade"}).bool_value() ||
      Field(policy, {"spec", "sandboxWorkloads", "enabled"}).bool_value()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the ClusterPolicy ", NameOf(policy),
        " would upgrade no node; it needs spec.driver.upgradePolicy.autoUpgrade, and no "
        "sandboxWorkloads"));
  }
  if (!Field(driver, {"usePrecompiled"}).bool_value() && !absl::StrContains(version, '.')) {
    return absl::InvalidArgumentError("the ClusterPolicy needs a whole version, such as 580.95.05");
  }
  return CheckPolicyNamesImage(policy);
}

// A node past upgrade-required no longer obeys the skip label.
bool IsInMidUpgrade(const Object& node) {
  const std::string& state = Label(node, kStateLabel);
  return !state.empty() && state != "upgrade-done" && state != "upgrade-failed" &&
         !(state == "upgrade-required" && IsSkipped(node));
}

kubernetes::Query AllGpuNodes() {
  return {.resource = kubernetes::kNodes, .labels = "nvidia.com/gpu.present=true"};
}

Node& Named(const std::string& name, const RolloutNodes& nodes) {
  return **std::ranges::find(nodes, name, &Node::name);
}

class GpuOperator final : public Backend {
 public:
  explicit GpuOperator(std::unique_ptr<kubernetes::Api> api) : api_(std::move(api)) {}

  absl::Status RecordStartingState(const Fleet& fleet, v1::Rollout& rollout) override {
    ASSIGN_OR_RETURN(const Objects policies, ListPolicies());
    ASSIGN_OR_RETURN(Objects drivers, ListDrivers());
    // The operator ignores them unless its ClusterPolicy says otherwise.
    if (!policies.empty() &&
        !Field(policies.front(), {"spec", "driver", "useNvidiaDriverCRD"}).bool_value())
      drivers.clear();
    if (policies.empty() && drivers.empty()) {
      return absl::FailedPreconditionError(
          "the cluster has no ClusterPolicy or NVIDIADriver; without the GPU Operator, use "
          "--commands FILE");
    }
    if (!policies.empty()) {
      rollout.set_cluster_policy_uid(Text(policies.front(), {"metadata", "uid"}));
    }
    // With DRA, a GPUCluster takes the ClusterPolicy's place.
    ASSIGN_OR_RETURN(const Objects settings,
                     policies.empty() ? api_->List({.resource = kGpuClusters}) : policies);
    if (!settings.empty()) {
      RETURN_IF_ERROR(CheckTolerates(settings.front(), {"spec", "daemonsets", "tolerations"},
                                     "spec.daemonsets.tolerations"));
    }
    ASSIGN_OR_RETURN(const Objects nodes, api_->List(AllGpuNodes()));
    for (Node* node : NodesThatAre(v1::ROLLOUT_NODE_STATE_PENDING, rollout)) {
      const auto found = std::ranges::find(nodes, node->name(), NameOf);
      if (found == nodes.end()) {
        LeaveOut(*node, "it is not a GPU node of this cluster");
      } else if (IsSkipped(*found) && !IsHeld(*found)) {
        LeaveOut(*node, absl::StrCat("somebody has labelled it ", kSkipLabel));
      } else if (!drivers.empty()) {
        ASSIGN_OR_RETURN(*node->mutable_driver_label(),
                         PlanMove(*found, drivers, rollout.spec().driver()));
      }
    }
    rollout.set_backend(drivers.empty() ? v1::ROLLOUT_BACKEND_CLUSTER_POLICY
                                        : v1::ROLLOUT_BACKEND_NVIDIA_DRIVERS);
    return drivers.empty() ? RecordPolicyState(policies.front(), nodes, fleet, rollout)
                           : absl::OkStatus();
  }

  absl::Status Recognise(const v1::Rollout& rollout) override {
    if (rollout.cluster_policy_uid().empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const Objects policies, ListPolicies());
    if (!policies.empty() &&
        Text(policies.front(), {"metadata", "uid"}) == rollout.cluster_policy_uid()) {
      return absl::OkStatus();
    }
    return absl::FailedPreconditionError(
        absl::StrCat("this cluster lacks the ClusterPolicy that rollout ", rollout.id(),
                     " began with; check --kubeconfig and --context"));
  }

  absl::Status NoteCordons(const RolloutNodes& nodes) override {
    ASSIGN_OR_RETURN(const Objects objects, ListNodes(nodes));
    for (const Object& object : objects) {
      Named(NameOf(object), nodes).set_was_cordoned(IsCordoned(object));
    }
    return absl::OkStatus();
  }

  absl::Status TakeOut(const v1::Rollout& rollout, const RolloutNodes& nodes) override {
    return EditNodes(nodes, [&](Object& object, const Node& node) {
      RemoveTaint(object);
      Object& taint = *MutableField(object, {"spec", "taints"}).mutable_list_value()->add_values();
      MutableField(taint, {"key"}).set_string_value(kTaint);
      MutableField(taint, {"value"}).set_string_value(absl::StrCat(rollout.id()));
      MutableField(taint, {"effect"}).set_string_value("NoSchedule");
      MutableField(object, {"metadata", "annotations", kReasonAnnotation})
          .set_string_value(PostedReason(rollout, node));
    });
  }

  absl::StatusOr<Reasons> Busy(const RolloutNodes& nodes) override {
    Reasons busy;
    for (const Node* node : nodes) {
      ASSIGN_OR_RETURN(const Objects pods, api_->List({.resource = kubernetes::kPods,
                                                       .fields = "spec.nodeName=" + node->name()}));
      if (std::string use = kubernetes::DescribeGpuUse(pods); !use.empty()) {
        busy[node->name()] = std::move(use);
      }
    }
    return busy;
  }

  absl::Status ChangeDriver(const v1::Rollout& rollout, const RolloutNodes& nodes) override {
    if (rollout.backend() == v1::ROLLOUT_BACKEND_CLUSTER_POLICY) {
      return ChangePolicy(WantedDriver(rollout, *nodes.front()), nodes);
    }
    ASSIGN_OR_RETURN(const Objects drivers, ListDrivers());
    return EditNodes(nodes, [&](Object& object, const Node& node) {
      const v1::DriverLabel& label = node.driver_label();
      if (rollout.rolling_back() && !label.has_before()) {
        EraseField(object, {"metadata", "labels"}, label.key());
      } else {
        SetLabel(object, label.key(), rollout.rolling_back() ? label.before() : label.after());
      }
      NameOwner(object, drivers);
      RetryIfFailed(object);
    });
  }

  absl::StatusOr<Unsettled> CheckChange(const RolloutNodes& nodes) override {
    Unsettled unsettled;
    bool queued = true;  // The operator has none of them in hand.
    ASSIGN_OR_RETURN(const Objects objects, ListNodes(nodes));
    for (const Object& object : objects) {
      const std::string& state = Label(object, kStateLabel);
      queued &= state == "upgrade-done" || (state == "upgrade-required" && !IsCordoned(object));
      if (state == "upgrade-failed") {
        unsettled.failed[NameOf(object)] = "the GPU Operator reports upgrade-failed";
      } else if (!state.empty() && state != "upgrade-done") {
        unsettled.working[NameOf(object)] = "the GPU Operator reports " + state;
      }
    }
    // A wait that the operator will never end is no fault of these nodes.
    if (queued && !unsettled.working.empty()) {
      RETURN_IF_ERROR(CheckSlots());
    }
    return unsettled;
  }

  absl::Status Return(const v1::Rollout& rollout, const RolloutNodes& nodes) override {
    return EditNodes(nodes, [&](Object& object, const Node& node) {
      RemoveTaint(object);
      EraseField(object, {"metadata", "annotations"}, kReasonAnnotation);
      // The operator keeps only the cordons that it saw when the version changed.
      if (node.was_cordoned() && node.moved()) {
        MutableField(object, {"spec", "unschedulable"}).set_bool_value(true);
      }
      // Or it would be upgraded later, under its new jobs.
      if (rollout.backend() == v1::ROLLOUT_BACKEND_CLUSTER_POLICY && node.moved() &&
          Label(object, kStateLabel) == "upgrade-required") {
        Hold(object);
      }
    });
  }

  absl::StatusOr<std::string> Finish(const v1::Rollout& rollout, const Fleet& fleet) override {
    if (rollout.backend() != v1::ROLLOUT_BACKEND_CLUSTER_POLICY) return "";
    ASSIGN_OR_RETURN(const Objects policies, ListPolicies());
    if (policies.empty()) return absl::FailedPreconditionError("the ClusterPolicy is gone");
    const std::string& version = Text(policies.front(), {"spec", "driver", "version"});
    std::set<std::string> behind;
    RETURN_IF_ERROR(api_->Edit(AllGpuNodes(), [&](Object& node) {
      if (!IsHeld(node)) return;
      if (!IsVersion(DriverOf(fleet, NameOf(node)), version)) {
        behind.insert(NameOf(node));
        return;
      }
      // After a rollback the operator still means to upgrade it, and would evict its pods for that.
      if (Label(node, kStateLabel) == "upgrade-required")
        SetLabel(node, kStateLabel, "upgrade-done");
      LetGo(node);
    }));
    std::vector<std::string> notes;
    if (!behind.empty()) {
      notes.push_back(absl::StrCat("the label ", kSkipLabel, " still keeps driver ", version,
                                   " from ", FormatSome(behind)));
    }
    if (!rollout.rolling_back() &&
        Label(policies.front(), "app.kubernetes.io/managed-by") == "Helm") {
      notes.push_back(absl::StrCat("set driver.version to ", version,
                                   " in the GPU Operator's Helm values, or its next upgrade will "
                                   "change the driver with no gate"));
    }
    return absl::StrJoin(notes, "; ");
  }

 private:
  static void LeaveOut(Node& node, const std::string& reason) {
    node.set_state(v1::ROLLOUT_NODE_STATE_LEFT_OUT);
    node.set_reason(reason);
  }

  static absl::Status RecordPolicyState(const Object& policy, const Objects& nodes,
                                        const Fleet& fleet, v1::Rollout& rollout) {
    RETURN_IF_ERROR(CheckPolicyUpgrades(policy, rollout.spec().driver()));
    const std::vector<std::string> chosen =
        NamesOf(NodesThatAre(v1::ROLLOUT_NODE_STATE_PENDING, rollout));
    for (const Object& node : nodes) {
      if (IsInMidUpgrade(node)) {
        return absl::FailedPreconditionError(
            absl::StrCat("the GPU Operator is upgrading ", NameOf(node), " (",
                         Label(node, kStateLabel), "); let it finish first"));
      }
      const std::string driver = DriverOf(fleet, NameOf(node));
      if (!driver.empty() && !std::ranges::binary_search(chosen, NameOf(node))) {
        (*rollout.mutable_bystanders())[NameOf(node)] = driver;
      }
    }
    // The operator upgrades a cordoned node whatever its limits, so such nodes can still be mended.
    const bool needs_slot = std::ranges::any_of(nodes, [&](const Object& node) {
      return !IsCordoned(node) && std::ranges::binary_search(chosen, NameOf(node));
    });
    if (!needs_slot) return absl::OkStatus();
    const absl::Status slots = kubernetes::CheckUpgradeSlots(policy, nodes);
    return slots.ok() ? slots : absl::FailedPreconditionError(slots.message());
  }

  // The one that the operator obeys comes first.
  absl::StatusOr<Objects> ListPolicies() const {
    ASSIGN_OR_RETURN(Objects policies, api_->List({.resource = kPolicies}));
    std::ranges::sort(policies, {}, [](const Object& policy) {
      return std::pair(Text(policy, {"metadata", "creationTimestamp"}), NameOf(policy));
    });
    return policies;
  }

  absl::StatusOr<Objects> ListDrivers() const {
    ASSIGN_OR_RETURN(Objects drivers, api_->List({.resource = kDrivers}));
    std::erase_if(drivers, [](const Object& driver) {
      return !Text(driver, {"metadata", "deletionTimestamp"}).empty();
    });
    return drivers;
  }

  absl::StatusOr<Objects> ListNodes(const RolloutNodes& nodes) const {
    if (nodes.empty()) return Objects();
    return api_->List({.resource = kubernetes::kNodes, .names = NamesOf(nodes)});
  }

  // A node that changes its NVIDIADriver takes no slot.
  absl::Status CheckSlots() const {
    ASSIGN_OR_RETURN(const Objects policies, ListPolicies());
    if (policies.empty() ||
        Field(policies.front(), {"spec", "driver", "useNvidiaDriverCRD"}).bool_value()) {
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const Objects nodes, api_->List(AllGpuNodes()));
    return kubernetes::CheckUpgradeSlots(policies.front(), nodes);
  }

  // A node that has left the cluster is passed over: its agent's silence will tell.
  absl::Status EditNodes(const RolloutNodes& nodes,
                         const std::function<void(Object&, const Node&)>& edit) const {
    if (nodes.empty()) return absl::OkStatus();
    return api_->Edit({.resource = kubernetes::kNodes, .names = NamesOf(nodes)},
                      [&](Object& object) { edit(object, Named(NameOf(object), nodes)); });
  }

  // One version serves the whole cluster, so every other node is held before it changes. That is
  // done for each batch, to take in nodes that have joined or passed since the last.
  absl::Status ChangePolicy(const std::string& version, const RolloutNodes& nodes) const {
    ASSIGN_OR_RETURN(const Objects policies, ListPolicies());
    if (policies.empty()) return absl::FailedPreconditionError("the ClusterPolicy is gone");
    RETURN_IF_ERROR(CheckPolicyNamesImage(policies.front()));
    const std::vector<std::string> batch = NamesOf(nodes);
    RETURN_IF_ERROR(api_->Edit(AllGpuNodes(), [&](Object& node) {
      if (std::ranges::count(batch, NameOf(node)) == 0) Hold(node);
    }));
    RETURN_IF_ERROR(api_->Edit({.resource = kPolicies}, [&](Object& policy) {
      if (NameOf(policy) != NameOf(policies.front())) return;
      // A precompiled driver's version is only its branch, whatever a node reports.
      const bool branch = Field(policy, {"spec", "driver", "usePrecompiled"}).bool_value();
      MutableField(policy, {"spec", "driver", "version"})
          .set_string_value(branch ? version.substr(0, version.find('.')) : version);
    }));
    RETURN_IF_ERROR(api_->Edit({.resource = kPolicies}, DisownFields));
    return EditNodes(nodes, [](Object& object, const Node& /*node*/) {
      LetGo(object);
      RetryIfFailed(object);
    });
  }

  const std::unique_ptr<kubernetes::Api> api_;
};

}  // namespace

std::unique_ptr<Backend> GpuOperatorBackend(std::unique_ptr<kubernetes::Api> api) {
  return std::make_unique<GpuOperator>(std::move(api));
}

}  // namespace gpugate
