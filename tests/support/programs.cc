#include "tests/support/programs.h"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string_view>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

std::string Between(const std::string& text, const std::string& before, const std::string& after) {
  const size_t start = text.find(before) + before.size();
  return text.substr(start, text.find(after, start) - start);
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
  return stream << "exit " << finished.status << '\n' << finished.out << finished.err;
}

std::unique_ptr<ChildProcess> StartProgram(std::vector<std::string> words,
                                           const Environment& environment) {
  words.front() = std::filesystem::path(GPUGATE_BIN) / words.front();
  return ChildProcess::Spawn(
             {.arguments = words, .environment = environment, .separate_errors = true})
      .value();
}

Finished Finish(ChildProcess& process) {
  const int status = process.Wait(absl::Minutes(3)).value_or(-1);
  return {.status = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
          .out = process.Output(),
          .err = process.Errors()};
}

Finished RunProgram(std::vector<std::string> words, const Environment& environment) {
  return Finish(*StartProgram(std::move(words), environment));
}

void ExpectRefusal(const Finished& finished, const std::string& cause) {
  EXPECT_EQ(finished.status, 2) << finished;
  EXPECT_THAT(finished.out, IsEmpty());
  EXPECT_THAT(finished.err, HasSubstr(cause));
  EXPECT_EQ(std::ranges::count(finished.err, '\n'), 1) << finished;
}

TestFleet::TestFleet(std::vector<std::string> flags)
    : folder_(TemporaryFolder::Create().value()), flags_(std::move(flags)) {
  StartCoordinator();
}

Finished TestFleet::StopCoordinator() {
  coordinator_->Signal(SIGTERM);
  return Finish(*coordinator_);
}

void TestFleet::StartCoordinator() {
  std::vector<std::string> words = {"gpugate-coordinator",
                                    "--listen",
                                    address_,
                                    "--metrics-listen",
                                    "127.0.0.1:" + metrics_port_,
                                    "--state-dir",
                                    folder() / "coordinator"};
  words.insert(words.end(), flags_.begin(), flags_.end());
  coordinator_ = StartProgram(words);
  CHECK(Eventually([&] { return absl::StrContains(coordinator_->Errors(), "/metrics\n"); }))
      << coordinator_->Errors();
  address_ = Between(coordinator_->Errors(), "listening on ", ";");
  metrics_port_ = Between(coordinator_->Errors(), "http://127.0.0.1:", "/");
}

std::unique_ptr<ChildProcess> TestFleet::StartAgent(const std::string& node,
                                                    const Environment& environment,
                                                    const std::vector<std::string>& flags) const {
  std::vector<std::string> words = {"gpugate-agent", "--coordinator", address_, "--node", node,
                                    "--state-dir",   folder() / node};
  words.insert(words.end(), flags.begin(), flags.end());
  std::unique_ptr<ChildProcess> agent = StartProgram(words, environment);
  CHECK(Eventually([&] { return absl::StrContains(agent->Errors(), "registered with"); }))
      << agent->Errors();
  return agent;
}

std::unique_ptr<ChildProcess> TestFleet::StartCli(std::vector<std::string> words) const {
  words.insert(words.begin(), "gpugate");
  return StartProgram(std::move(words), {{"GPUGATE_COORDINATOR", address_}});
}

Finished TestFleet::Cli(std::vector<std::string> words) const {
  return Finish(*StartCli(std::move(words)));
}

bool TestFleet::IsOnline(const std::string& node) const {
  return absl::StrContains(Cli({"nodes", "--nodes", node}).out, " online ");
}

std::string TestFleet::Metrics() const {
  const UniqueFd connection(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!connection.valid()) return "no socket";
  const sockaddr_in server = {.sin_family = AF_INET,
                              .sin_port = htons(std::stoi(metrics_port_)),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
  CHECK_EQ(connect(connection.get(), reinterpret_cast<const sockaddr*>(&server), sizeof(server)),
           0);
  const std::string_view request = "GET /metrics HTTP/1.0\r\n\r\n";
  CHECK_GT(write(connection.get(), request.data(), request.size()), 0);
  std::string page;
  std::array<char, 4096> buffer = {};
  for (ssize_t count = 0; (count = read(connection.get(), buffer.data(), buffer.size())) > 0;) {
    page.append(buffer.data(), count);
  }
  return page;
}

}  // namespace gpugate
