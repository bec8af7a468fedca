#ifndef GPUGATE_COMMON_RPC_CLIENT_H_
#define GPUGATE_COMMON_RPC_CLIENT_H_

#include <cstddef>
#include <limits>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/rpc/endpoint.h"
#include "gpugate/v1/coordinator_service.pb.h"

namespace gpugate {

// The coordinator's API, with paging done and gRPC kept out of sight.
class Client {
 public:
  // The default is long enough for a gate over a large fleet. A dead address fails much sooner,
  // when connecting.
  static absl::StatusOr<std::unique_ptr<Client>> Connect(
      const Endpoint& endpoint, absl::Duration call_timeout = absl::Minutes(5));

  virtual ~Client() = default;

  // Any RPC: a FooRequest goes to Foo, of the service in whose file it is.
  template <typename Response>
  absl::StatusOr<Response> Call(const google::protobuf::Message& request) {
    Response response;
    RETURN_IF_ERROR(Invoke(request, response));
    return response;
  }

  // Hands `use` each page of an answer, for as long as it returns true.
  template <typename Response, typename Request>
  absl::Status ReadPages(Request request, absl::FunctionRef<absl::StatusOr<bool>(Response&)> use) {
    do {
      ASSIGN_OR_RETURN(Response page, Call<Response>(request));
      ASSIGN_OR_RETURN(const bool goes_on, use(page));
      if (!goes_on) break;
      request.set_page_token(page.next_page_token());
    } while (!request.page_token().empty());
    return absl::OkStatus();
  }

  // The first `most` items of a paged list.
  template <typename Item, typename Request, typename Response>
  absl::StatusOr<std::vector<Item>> CallPages(
      Request request, google::protobuf::RepeatedPtrField<Item>* (Response::*items_of)(),
      size_t most = std::numeric_limits<size_t>::max()) {
    std::vector<Item> items;
    RETURN_IF_ERROR(ReadPages<Response>(std::move(request), [&](Response& page) {
      for (Item& item : *(page.*items_of)()) {
        if (items.size() < most) items.push_back(std::move(item));
      }
      return items.size() < most;
    }));
    return items;
  }

  // Short forms of the calls that several commands make.
  absl::StatusOr<std::vector<v1::Node>> ListNodes(const std::string& selector);
  absl::StatusOr<v1::Run> CreateRun(const v1::RunSpec& spec);
  // Zero means the latest.
  absl::StatusOr<v1::Run> GetRun(int id);
  // Newest first.
  absl::StatusOr<std::vector<v1::Run>> ListRuns(size_t most);
  absl::StatusOr<v1::Run> CancelRun(int id);
  absl::StatusOr<std::vector<v1::Trial>> ListTrials(int run);
  // With only a page of them in memory.
  absl::Status ReadTrials(int run, const std::string& nodes,
                          absl::FunctionRef<void(v1::Trial)> use);
  // Fetches the whole of a verdict that came as a summary.
  absl::Status MakeWhole(v1::Verdict& verdict);

 private:
  virtual absl::Status Invoke(const google::protobuf::Message& request,
                              google::protobuf::Message& response) = 0;
};

}  // namespace gpugate

#endif  // GPUGATE_COMMON_RPC_CLIENT_H_
