#include <iostream>

#include "absl/strings/str_cat.h"
#include "cli/support/command.h"
#include "cli/support/coordinator_flags.h"
#include "common/base/files.h"
#include "common/base/text.h"
#include "common/model/units.h"
#include "common/rpc/client.h"
#include "formats/reports/json.h"
#include "gpugate/v1/reports.pb.h"

namespace gpugate {
namespace {

class Backup final : public Command {
 public:
  void Declare(Flags& flags) override {
    flags.Add("file", file_, "Where the copy goes; it is replaced only by a whole one",
              {.required = true});
    coordinator_.Declare(flags);
    AddFormatFlag(flags, format_);
  }

  absl::StatusOr<ExitStatus> Run() override {
    ASSIGN_OR_RETURN(const auto client, coordinator_.Connect());
    CatchStopSignals();
    ASSIGN_OR_RETURN(DurableFile file, DurableFile::Create(file_));
    v1::FilesWritten written;
    size_t bytes = 0;
    RETURN_IF_ERROR(client->ReadPages<v1::BackupResponse>(
        v1::BackupRequest(), [&](const auto& page) -> absl::StatusOr<bool> {
          if (StopRequested()) return absl::CancelledError("interrupted");
          RETURN_IF_ERROR(file.Append(page.data()));
          bytes += page.data().size();
          return true;
        }));
    RETURN_IF_ERROR(file.Commit());
    written.add_files(Printable(file_));
    std::cout << (format_ == "json"
                      ? Json(written)
                      : absl::StrCat("Wrote ", FormatValue(static_cast<double>(bytes), "B"), " to ",
                                     written.files(0), ".\n"));
    return kExitPass;
  }

 private:
  std::string file_;
  CoordinatorFlags coordinator_;
  std::string format_;
};

}  // namespace

std::unique_ptr<Command> BackupCommand() { return std::make_unique<Backup>(); }

}  // namespace gpugate
