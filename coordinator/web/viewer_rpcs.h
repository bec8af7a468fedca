#ifndef GPUGATE_COORDINATOR_WEB_VIEWER_RPCS_H_
#define GPUGATE_COORDINATOR_WEB_VIEWER_RPCS_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/rpc/client.h"

namespace gpugate {

// The RPCs that a viewer may call, and no others, called inside the process. The pages and the JSON
// API have nothing else, so they can change nothing. Thread-safe once every RPC is added.
class ViewerRpcs final : public Client {
 public:
  template <typename Request, typename Response>
  void Add(const std::string& name,
           const std::function<absl::StatusOr<Response>(const Request&)>& method) {
    rpcs_[name] = {.request = &Request::default_instance(),
                   .response = &Response::default_instance(),
                   .call = [method](const Message& request, Message& response) -> absl::Status {
                     ASSIGN_OR_RETURN(static_cast<Response&>(response),
                                      method(static_cast<const Request&>(request)));
                     return absl::OkStatus();
                   }};
  }

  // In protobuf's JSON mapping. NotFound if a viewer has no RPC of that name.
  absl::StatusOr<std::string> CallAsJson(const std::string& name, std::string_view request) const;

 private:
  using Message = google::protobuf::Message;

  struct Rpc {
    const Message* request = nullptr;
    const Message* response = nullptr;
    std::function<absl::Status(const Message&, Message&)> call;
  };

  absl::StatusOr<const Rpc*> Find(const std::string& name) const;
  absl::Status Invoke(const Message& request, Message& response) override;

  std::map<std::string, Rpc> rpcs_;
};

}  // namespace gpugate

#endif  // GPUGATE_COORDINATOR_WEB_VIEWER_RPCS_H_
