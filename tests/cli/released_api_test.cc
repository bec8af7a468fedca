// Speaks to the coordinator as an agent and a CLI of the first release do, knowing only its API.

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/dynamic_message.h"
#include "google/protobuf/text_format.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/impl/proto_utils.h"
#include "grpcpp/support/sync_stream.h"
#include "re2/re2.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

namespace protobuf = google::protobuf;

// One call, unary or not. Its messages are text, in the released API's words.
class ReleasedCall {
 public:
  ReleasedCall(const TestFleet& fleet, const std::string& service, const std::string& method)
      : method_(Api().FindMethodByName(absl::StrCat("gpugate.v1.", service, ".", method))),
        path_(absl::StrCat("/gpugate.v1.", service, "/", method)),
        channel_(grpc::CreateChannel(fleet.address(), grpc::InsecureChannelCredentials())),
        stream_(
            grpc::internal::ClientReaderWriterFactory<protobuf::Message, protobuf::Message>::Create(
                channel_.get(), {path_.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING},
                &context_)) {}

  void Write(const std::string& text, bool is_last = false) {
    const std::unique_ptr<protobuf::Message> request = New(method_->input_type());
    ASSERT_TRUE(protobuf::TextFormat::ParseFromString(text, request.get())) << text;
    ASSERT_TRUE(stream_->Write(*request));
    if (is_last) stream_->WritesDone();
  }

  // The next message that is no heartbeat, or else the error that ended the call.
  std::string Read() {
    const std::unique_ptr<protobuf::Message> response = New(method_->output_type());
    protobuf::TextFormat::Printer printer;
    printer.SetSingleLineMode(true);
    printer.SetHideUnknownFields(true);
    for (std::string text; stream_->Read(response.get());) {
      if (printer.PrintToString(*response, &text) && !text.starts_with("heartbeat")) return text;
    }
    return stream_->Finish().error_message();
  }

 private:
  static const protobuf::DescriptorPool& Api() {
    static const protobuf::DescriptorPool* const pool = [] {
      protobuf::FileDescriptorSet files;
      EXPECT_TRUE(files.ParseFromString(
          ReadFile(GPUGATE_TEST_DATA "/../released/0.1.0/api.binpb").value()));
      auto* built = new protobuf::DescriptorPool;
      for (const protobuf::FileDescriptorProto& file : files.file()) built->BuildFile(file);
      return built;
    }();
    return *pool;
  }

  std::unique_ptr<protobuf::Message> New(const protobuf::Descriptor* type) {
    return std::unique_ptr<protobuf::Message>(factory_.GetPrototype(type)->New());
  }

  const protobuf::MethodDescriptor* method_;
  const std::string path_;
  protobuf::DynamicMessageFactory factory_;
  const std::shared_ptr<grpc::Channel> channel_;
  grpc::ClientContext context_;
  const std::unique_ptr<grpc::ClientReaderWriter<protobuf::Message, protobuf::Message>> stream_;
};

std::string AskAsReleased(const TestFleet& fleet, const std::string& method,
                          const std::string& request) {
  ReleasedCall call(fleet, "CoordinatorService", method);
  call.Write(request, /*is_last=*/true);
  return call.Read();
}

// Its trials measure `rate`.
void ServeRun(const TestFleet& fleet, ReleasedCall& agent, int run, const std::string& rate) {
  constexpr const char* kTrial = R"(trial { run_key: "$0" trial {
      run: $1 number: $2 node: "old" stack { name: "default" } gpus { uuid: "GPU-a" model: "H100" }
      measurements { gpus: "GPU-a" status: STATUS_OK samples: [$3, $3]
        benchmark { name: "memory/copy" unit: "B/s" better: BETTER_HIGHER bound: BOUND_GPU
                    tolerance: 0.03 revision: 1 } } } })";
  ASSERT_THAT(AskAsReleased(fleet, "CreateRun", "spec { nodes: 'old' trials: 3 }"),
              HasSubstr(absl::StrCat("id: ", run)));
  agent.Write("ready {}");
  const std::string assignment = agent.Read();
  std::string key;
  ASSERT_TRUE(RE2::PartialMatch(assignment, R"re(run_key: "(\w+)".*trials: 3)re", &key))
      << assignment;
  for (int number = 1; number <= 3; ++number) {
    agent.Write(absl::Substitute(kTrial, key, run, number, rate));
    EXPECT_EQ(agent.Read(),
              absl::Substitute("receipt { run_key: \"$0\" trial: $1 } ", key, number));
  }
}

TEST(ReleasedApiTest, AgentDeliversAndCliGetsTheWholeVerdict) {
  const TestFleet fleet;
  ReleasedCall agent(fleet, "AgentService", "Attach");
  agent.Write(R"(hello { node: "old" agent_id: "1" agent_version: "0.1.0"
      inventory { gpus { uuid: "GPU-a" model: "H100" } default_stack { name: "default" } } })");
  ASSERT_TRUE(Eventually([&] { return fleet.IsOnline("old"); }));
  ServeRun(fleet, agent, 1, "3000");
  ServeRun(fleet, agent, 2, "2000");

  EXPECT_THAT(AskAsReleased(fleet, "ListNodes", ""), HasSubstr("agent_version: \"0.1.0\""));
  EXPECT_THAT(AskAsReleased(fleet, "GetRun", "id: 2"), HasSubstr("RUN_STATE_DONE"));
  EXPECT_THAT(AskAsReleased(fleet, "ListTrials", "run: 2"),
              HasSubstr("samples: 2000 samples: 2000"));
  EXPECT_THAT(AskAsReleased(fleet, "AcceptBaseline", "run: 1"), HasSubstr("nodes: \"old\""));
  const auto is_the_failure = AllOf(HasSubstr("OUTCOME_FAIL"), HasSubstr("ASSESSMENT_REGRESSED"));
  EXPECT_THAT(AskAsReleased(fleet, "Gate", "baseline: 'run=1' candidate: 'run=2'"), is_the_failure);
  EXPECT_THAT(AskAsReleased(fleet, "GetVerdict", "id: 1"), is_the_failure);
}

}  // namespace
}  // namespace gpugate
