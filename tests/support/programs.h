// Runs the real programs, as a user would.

#ifndef GPUGATE_TESTS_SUPPORT_PROGRAMS_H_
#define GPUGATE_TESTS_SUPPORT_PROGRAMS_H_

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "common/base/child_process.h"
#include "common/base/files.h"
#include "tests/support/replay.h"

namespace gpugate {

struct Finished {
  int status = 0;
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Finished& finished);

// The first word names a program in build/bin. It gets only `environment`.
std::unique_ptr<ChildProcess> StartProgram(std::vector<std::string> words,
                                           const Environment& environment = {});
Finished Finish(ChildProcess& process);
Finished RunProgram(std::vector<std::string> words, const Environment& environment = {});

// Exit status 2, nothing on standard output, and one line on standard error that holds `cause`.
void ExpectRefusal(const Finished& finished, const std::string& cause);

// A real coordinator on loopback, and real agents on pretend machines.
class TestFleet {
 public:
  // `flags` are the coordinator's.
  explicit TestFleet(std::vector<std::string> flags = {});

  // On the same ports and state as before.
  void StartCoordinator();
  void KillCoordinator() { coordinator_.reset(); }
  void SignalCoordinator(int signal) const { coordinator_->Signal(signal); }
  Finished StopCoordinator();
  std::string Log() const { return coordinator_->Errors(); }

  // Returns once the node is online.
  std::unique_ptr<ChildProcess> StartAgent(const std::string& node, const Environment& environment,
                                           const std::vector<std::string>& flags = {}) const;

  std::unique_ptr<ChildProcess> StartCli(std::vector<std::string> words) const;
  Finished Cli(std::vector<std::string> words) const;
  bool IsOnline(const std::string& node) const;
  std::string Metrics() const;

  const std::string& address() const { return address_; }
  const std::filesystem::path& folder() const { return folder_.path(); }

 private:
  TemporaryFolder folder_;
  std::vector<std::string> flags_;
  std::string address_ = "127.0.0.1:0";
  std::string metrics_port_ = "0";
  std::unique_ptr<ChildProcess> coordinator_;
};

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_PROGRAMS_H_
