#include <filesystem>
#include <functional>
#include <iostream>
#include <map>

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "cli/support/command.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/model/names.h"
#include "coordinator/access/certificates.h"
#include "coordinator/access/tokens.h"
#include "formats/reports/json.h"
#include "gpugate/v1/reports.pb.h"

namespace gpugate {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kYear = absl::Hours(24 * 365);

class Credentials final : public Command {
 public:
  void Declare(Flags& flags) override {
    for (const bool fresh : {true, false}) {
      Flags own = AddAction(flags, fresh ? "init" : "renew",
                            fresh ? "Make an authority, certificates, and a token for each role"
                                  : "Make new certificates with the same authority",
                            fresh ? &Credentials::Init : &Credentials::Renew);
      own.Add("--host", hosts_, "A name or address that the coordinator is reached by; repeatable",
              /*required=*/true);
      own.Add("--lifetime", lifetime_, "Of the server's and the client's certificate");
    }
    Flags add = AddAction(flags, "add", "Make one more token", &Credentials::Add);
    add.Add("--name", name_, "Who the audit log will say it is", {.required = true});
    add.Add("--role", role_, "What it may do",
            {.required = true, .choices = {"agent", "operator", "viewer"}});
    add.Add("--nodes", nodes_, "For an agent, the pattern of the names that it may take");
  }

  absl::StatusOr<ExitStatus> Run() override {
    RETURN_IF_ERROR((this->*action_)());
    // Only once everything has been made.
    std::error_code error;
    if (fs::create_directories(folder_, error))
      fs::permissions(folder_, fs::perms::owner_all, error);
    v1::FilesWritten written;
    for (const auto& [name, contents] : files_) {
      RETURN_IF_ERROR(WriteFileDurably(PathOf(name), contents));
      written.add_files(Printable(PathOf(name).string()));
      if (format_ == "table") std::cout << "Wrote " << *written.files().rbegin() << '\n';
    }
    if (format_ == "json") std::cout << Json(written);
    return kExitPass;
  }

 private:
  using Action = absl::Status (Credentials::*)();

  Flags AddAction(Flags& flags, const std::string& name, const std::string& help, Action action) {
    Flags own = flags.AddCommand(name, help, [this, action] { action_ = action; });
    own.Add("folder", folder_, "Where the files are", {.required = true});
    AddFormatFlag(own, format_);
    return own;
  }

  fs::path PathOf(const std::string& name) const { return fs::path(folder_) / name; }

  absl::Status Init() {
    ASSIGN_OR_RETURN(const Identity authority, MakeAuthority(std::max(20 * kYear, lifetime_)));
    files_ = {{"ca.crt", authority.certificate}, {"ca.key", authority.key}};
    RETURN_IF_ERROR(AddCertificates(authority));
    for (const char* role : {"agent", "operator", "viewer"}) RETURN_IF_ERROR(AddToken(role, role));
    for (const auto& [name, contents] : files_) {
      if (std::error_code ignored; !fs::exists(PathOf(name), ignored)) continue;
      return absl::AlreadyExistsError(PathOf(name).string() +
                                      " exists; use credentials add or renew, or another folder");
    }
    return absl::OkStatus();
  }

  absl::Status Renew() {
    Identity authority;
    ASSIGN_OR_RETURN(authority.certificate, ReadFile(PathOf("ca.crt")));
    ASSIGN_OR_RETURN(authority.key, ReadFile(PathOf("ca.key")));
    return AddCertificates(authority);
  }

  absl::Status Add() {
    RETURN_IF_ERROR(CheckName("token", name_));
    std::string& lines = files_["tokens"];
    ASSIGN_OR_RETURN(lines, ReadFile(PathOf("tokens")));
    if (std::error_code ignored; fs::exists(PathOf(name_ + ".token"), ignored)) {
      return absl::AlreadyExistsError(PathOf(name_ + ".token").string() +
                                      " exists; choose another --name");
    }
    if (nodes_.find_first_of(" \t\r\n#") != std::string::npos)
      return absl::InvalidArgumentError("--nodes is one pattern, such as 'gpu-1*'");
    if (!lines.empty() && !lines.ends_with('\n')) lines += '\n';
    RETURN_IF_ERROR(AddToken(name_, role_));
    return ParseTokens(lines, PathOf("tokens")).status();
  }

  absl::Status AddCertificates(const Identity& authority) {
    if (lifetime_ < absl::Hours(24) || lifetime_ > 100 * kYear) {
      return absl::InvalidArgumentError("--lifetime is from 1d to 36500d");
    }
    std::vector<std::string> hosts = hosts_;
    hosts.insert(hosts.end(), {"localhost", "127.0.0.1", "::1"});
    ASSIGN_OR_RETURN(const Identity server, Certify(authority, hosts, lifetime_));
    ASSIGN_OR_RETURN(const Identity client, Certify(authority, {}, lifetime_));
    files_.insert({{"server.crt", server.certificate},
                   {"server.key", server.key},
                   {"client.crt", client.certificate},
                   {"client.key", client.key}});
    return absl::OkStatus();
  }

  absl::Status AddToken(const std::string& name, const std::string& role) {
    ASSIGN_OR_RETURN(const std::string token, MakeToken());
    files_[name + ".token"] = token + "\n";
    files_["tokens"] += TokenLine(name, role, token, nodes_);
    return absl::OkStatus();
  }

  Action action_ = nullptr;
  std::string folder_;
  std::vector<std::string> hosts_;
  absl::Duration lifetime_ = 5 * kYear;
  std::string name_;
  std::string role_;
  std::string nodes_;
  std::string format_;
  std::map<std::string, std::string> files_;  // By name.
};

}  // namespace

std::unique_ptr<Command> CredentialsCommand() { return std::make_unique<Credentials>(); }

}  // namespace gpugate
