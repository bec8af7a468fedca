#include "coordinator/web/viewer_rpcs.h"

#include <memory>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "formats/reports/json.h"
#include "google/protobuf/json/json.h"

namespace gpugate {

absl::StatusOr<std::string> ViewerRpcs::CallAsJson(const std::string& name,
                                                   std::string_view request) const {
  ASSIGN_OR_RETURN(const Rpc* rpc, Find(name));
  const std::unique_ptr<Message> parsed(rpc->request->New());
  if (const absl::Status status =
          google::protobuf::json::JsonStringToMessage(request, parsed.get());
      !status.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("that is not a ", name, "Request: ", status.message()));
  }
  const std::unique_ptr<Message> response(rpc->response->New());
  RETURN_IF_ERROR(rpc->call(*parsed, *response));
  return Json(*response);
}

absl::StatusOr<const ViewerRpcs::Rpc*> ViewerRpcs::Find(const std::string& name) const {
  if (rpcs_.contains(name)) return &rpcs_.at(name);
  return absl::NotFoundError(absl::StrCat("this port has no RPC \"", name, "\"; it has ",
                                          absl::StrJoin(std::views::keys(rpcs_), ", ")));
}

absl::Status ViewerRpcs::Invoke(const Message& request, Message& response) {
  ASSIGN_OR_RETURN(
      const Rpc* rpc,
      Find(std::string(absl::StripSuffix(request.GetDescriptor()->name(), "Request"))));
  return rpc->call(request, response);
}

}  // namespace gpugate
