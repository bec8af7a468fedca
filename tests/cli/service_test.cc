// Access, maintenance and the agent's ways of sharing a node, through the real programs.

#include <csignal>

#include "absl/strings/match.h"
#include "common/base/files.h"
#include "gpugate/v1/coordinator_service.pb.h"
#include "tests/support/programs.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

bool Says(const ChildProcess& process, const std::string& words) {
  return Eventually([&] { return absl::StrContains(process.Errors(), words); });
}

class AccessTest : public testing::Test {
 protected:
  AccessTest() { EXPECT_EQ(Credentials({"init", File(""), "--host", "gpugate.test"}).status, 0); }

  static Finished Credentials(Words words) {
    words.insert(words.begin(), {"gpugate", "credentials"});
    return RunProgram(words);
  }

  std::string File(const std::string& name) const { return folder_.path() / "secrets" / name; }

  void Start(Words more = {}) {
    more.insert(more.end(), {"--tls-cert", File("server.crt"), "--tls-key", File("server.key"),
                             "--tokens", File("tokens")});
    fleet_ = std::make_unique<TestFleet>(more);
  }

  Words As(const std::string& who, Words words = {}) const {
    words.insert(words.end(), {"--ca", File("ca.crt"), "--token-file", File(who + ".token")});
    return words;
  }

  std::unique_ptr<ChildProcess> TryAgent(const std::string& who, const std::string& node) const {
    return StartProgram(As(who, {"gpugate-agent", "--coordinator", fleet_->address(), "--node",
                                 node, "--state-dir", folder_.path() / who}),
                        machine_.environment());
  }

  TemporaryFolder folder_ = TemporaryFolder::Create().value();
  ReplayMachine machine_{"gpus: 'GPU-a'"};
  std::unique_ptr<TestFleet> fleet_;
};

TEST_F(AccessTest, OtherAddressesNeedBothTlsAndTokens) {
  // An address from the range that is kept for documentation, so nothing is ever bound.
  const auto start = [&](Words more) {
    more.insert(more.begin(), {"gpugate-coordinator", "--listen", "192.0.2.1:7420", "--state-dir",
                               File("state")});
    return RunProgram(more);
  };
  ExpectRefusal(start({"--tokens", File("tokens")}), "needs --tls-cert");
  ExpectRefusal(start({"--tls-cert", File("server.crt"), "--tls-key", File("server.key")}),
                "--tokens");
  ExpectRefusal(start({"--tls-cert", File("server.crt"), "--tls-key", File("ca.key"), "--tokens",
                       File("tokens")}),
                "not the certificate's");
  const Finished pasted = start({"--tls-cert", File("server.crt"), "--tls-key", File("server.key"),
                                 "--tokens", File("agent.token")});
  ExpectRefusal(pasted, "agent.token:1: the line is not");
  EXPECT_THAT(pasted.err, Not(HasSubstr(ReadFile(File("agent.token"), 16).value())));
  ExpectRefusal(Credentials({"init", File(""), "--host", "again"}), "exists");
  EXPECT_EQ(fs::status(File("ca.key")).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(AccessTest, EachRoleMayDoOnlyItsOwnPartAndIsOnRecord) {
  Start();
  const auto agent = fleet_->StartAgent("n", machine_.environment(), As("agent"));
  ExpectRefusal(fleet_->Cli({"nodes"}), "pass --ca");
  ExpectRefusal(fleet_->Cli({"nodes", "--ca", File("ca.crt")}), "wants a token");
  ExpectRefusal(fleet_->Cli(As("agent", {"nodes"})), "a viewer's or an operator's");
  for (const Words& words : std::vector<Words>{{"run"},
                                               {"cancel", "1"},
                                               {"dismiss", "1", "--reason", "x"},
                                               {"baseline", "pin"},
                                               {"gate", "--candidate", "run=1"},
                                               {"schedule", "pause", "s"},
                                               {"backup", File("copy")},
                                               {"nodes", "--remove", "n"}}) {
    ExpectRefusal(fleet_->Cli(As("viewer", words)), "an operator's token");
  }
  EXPECT_TRUE(Says(*TryAgent("operator", "m"), "an agent's token"));

  EXPECT_EQ(fleet_->Cli(As("operator", {"run", "memory", "--trials", "3", "--wait"})).status, 0);
  EXPECT_EQ(fleet_->Cli(As("operator", {"baseline", "accept"})).status, 0);
  EXPECT_THAT(fleet_->Cli(As("viewer", {"audit", "--format", "csv"})).out,
              AllOf(HasSubstr("operator,start run"), HasSubstr("operator,accept baseline")));
  const std::string token = ReadFile(File("agent.token"), 64).value();
  EXPECT_THAT(agent->Errors() + fleet_->Log() +
                  fleet_->Cli(As("viewer", {"nodes", "--format", "json"})).out,
              Not(HasSubstr(token)));
}

TEST_F(AccessTest, TokensAndCertificatesChangeWithoutARestart) {
  Start();
  const std::string first_tokens = ReadFile(File("tokens")).value();
  ASSERT_EQ(Credentials({"add", File(""), "--name", "rack", "--role", "agent", "--nodes", "rack-*"})
                .status,
            0);
  EXPECT_TRUE(Says(*TryAgent("rack", "other"), "only for the nodes rack-*"));
  const auto agent = TryAgent("rack", "rack-1");
  EXPECT_TRUE(Says(*agent, "registered with"));
  ASSERT_OK(WriteFileDurably(File("tokens"), first_tokens));
  EXPECT_TRUE(Eventually(
      [&] { return absl::StrContains(fleet_->Cli(As("viewer", {"nodes"})).out, "offline"); }));

  const Words by_new_name = As("viewer", {"nodes", "--tls-server-name", "new.test"});
  ExpectRefusal(fleet_->Cli(by_new_name), "check --ca");
  ASSERT_EQ(Credentials({"renew", File(""), "--host", "new.test"}).status, 0);
  EXPECT_TRUE(Eventually([&] { return fleet_->Cli(by_new_name).status == 0; }));
}

TEST_F(AccessTest, MutualTlsWantsACertificateToo) {
  Start({"--tls-client-ca", File("ca.crt")});
  ExpectRefusal(fleet_->Cli(As("viewer", {"nodes"})), "cannot reach");
  EXPECT_EQ(fleet_
                ->Cli(As("viewer", {"nodes", "--tls-cert", File("client.crt"), "--tls-key",
                                    File("client.key")}))
                .status,
            0);
}

TEST(ServiceTest, RunSetsOnlyAllowedVariables) {
  const TestFleet fleet;
  const ReplayMachine machine("gpus: 'GPU-a'");
  const auto agent = fleet.StartAgent("n", machine.environment());
  EXPECT_THAT(fleet.Cli({"run", "fma", "--trials", "1", "--env", "NCCL_ALGO=Ring", "--wait"}).out,
              HasSubstr("NCCL_ALGO=Ring"));
  ExpectRefusal(fleet.Cli({"run", "--env", "NCCL_NET_PLUGIN=x"}), "cannot set NCCL_NET_PLUGIN");
  EXPECT_THAT(fleet.Cli({"run", "--stack", fleet.folder(), "--wait"}).err, HasSubstr("no stack"));
}

TEST(ServiceTest, BackupTakenUnderLoadRestoresInPlaceOfADamagedDatabase) {
  TestFleet fleet;
  const ReplayMachine machine("gpus: 'GPU-a'");
  auto agent = fleet.StartAgent("n", machine.environment());
  ASSERT_EQ(fleet.Cli({"run", "--wait"}).status, 0);
  const std::string results = fleet.Cli({"results", "1", "--format", "csv"}).out;
  ASSERT_EQ(fleet.Cli({"run", "--trials", "1000"}).status, 0);
  const std::string backup = fleet.folder() / "backup.db";
  ASSERT_EQ(fleet.Cli({"backup", backup}).status, 0);
  agent.reset();
  EXPECT_EQ(fleet.StopCoordinator().status, 0);

  const fs::path state = fleet.folder() / "coordinator";
  std::string damaged = ReadFile(state / "gpugate.db").value();
  damaged.replace(8192, 8192, 8192, 'x');
  WriteFile(state / "gpugate.db", damaged);
  const auto restore = [&](const std::string& file) {
    return RunProgram({"gpugate-coordinator", "--state-dir", state, "--restore", file});
  };
  ExpectRefusal(
      RunProgram({"gpugate-coordinator", "--state-dir", state, "--listen", fleet.address()}),
      "--restore");
  WriteFile(fleet.folder() / "cut.db", ReadFile(backup, 20'000).value());
  ExpectRefusal(restore(fleet.folder() / "cut.db"), "not a whole backup");
  EXPECT_TRUE(ReadFile(state / "gpugate.db").value() == damaged);

  EXPECT_THAT(restore(backup).out, HasSubstr("is now"));
  fleet.StartCoordinator();
  EXPECT_EQ(fleet.Cli({"results", "1", "--format", "csv"}).out, results);
}

TEST(ServiceTest, RunWaitsWhileTheGpusAreSomebodyElses) {
  const TestFleet fleet;
  const ReplayMachine machine("gpus: 'GPU-a' busy_gpus: 'GPU-a'");
  const std::string free = fleet.folder() / "free";
  const auto agent =
      fleet.StartAgent("n", machine.environment(),
                       {"--free-command", "test -e " + free + " || { echo job 7; exit 1; }"});
  const auto run = fleet.StartCli({"run", "fma", "--trials", "1", "--wait"});
  EXPECT_TRUE(Says(*agent, "busy: job 7"));
  WriteFile(free, "");
  EXPECT_TRUE(Says(*agent, "busy: GPU-a: another job"));
  machine.Become("gpus: 'GPU-a'");
  EXPECT_EQ(Finish(*run).status, 0);
}

TEST(ServiceTest, AgentThatRunsOnceDoesWhatIsDueAndExits) {
  const TestFleet fleet;
  ASSERT_EQ(fleet.Cli({"schedule", "add", "upgrades", "--on-change", "--nodes", "rack=a"}).status,
            0);
  WriteFile(fleet.folder() / "labels", "# from the site\r\nrack = a\r\n");
  const ReplayMachine machine("gpus: 'GPU-a' driver: '570'");
  const auto once = [&] {
    return Finish(*fleet.StartAgent("n", machine.environment(),
                                    {"--once", "--labels-file", fleet.folder() / "labels"}))
        .status;
  };
  EXPECT_EQ(once(), 0);
  EXPECT_EQ(once(), 0);
  EXPECT_THAT(FromJson<v1::ListRunsResponse>(fleet.Cli({"runs", "--format", "json"}).out).runs(),
              SizeIs(1));

  machine.Become("gpus: 'GPU-a' driver: '580' events { benchmark: 'memory/copy' slowdown: 0.06 }");
  EXPECT_EQ(once(), 0);
  const Finished verdict = fleet.Cli({"verdict", "--node", "n"});
  EXPECT_EQ(verdict.status, 1) << verdict;
  EXPECT_THAT(verdict.out, AllOf(HasSubstr("memory/copy regressed"), HasSubstr("570 -> 580")));
  EXPECT_TRUE(Eventually([&] { return fleet.Cli({"nodes", "--remove", "n"}).status == 0; }));
  EXPECT_THAT(fleet.Cli({"nodes", "--format", "json"}).out, Not(HasSubstr("GPU-a")));
}

}  // namespace

}  // namespace gpugate
