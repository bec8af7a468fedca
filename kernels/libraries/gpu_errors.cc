#include "kernels/libraries/gpu_errors.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace gpugate {

void NoteGrowth(const std::string& source, const ErrorCounters& before, const ErrorCounters& now,
                absl::Duration elapsed, runner::v1::GpuReading& reading) {
  if (now.empty()) reading.add_unreadable(source);
  // One error in a short trial is no rate.
  const double seconds = std::max(1.0, absl::ToDoubleSeconds(elapsed));
  const auto add_fault = [&](const std::string& to, const std::string& fault) {
    std::string& faults = (*reading.mutable_errors())[to];
    absl::StrAppend(&faults, faults.empty() ? "" : "; ", fault);
  };
  for (const auto& [what, counter] : now) {
    if (!before.contains(what) || counter.count <= before.at(what).count) continue;
    const uint64_t growth = counter.count - before.at(what).count;
    if (counter.faulty_rate == 0) {
      add_fault(source, absl::StrCat(what, " rose by ", growth));
      continue;
    }
    v1::CorrectedErrors& corrected = *reading.add_corrected();
    corrected.set_source(source);
    corrected.set_kind(what);
    corrected.set_count(growth);
    corrected.set_faulty_rate(counter.faulty_rate);
    if (static_cast<double>(growth) >= counter.faulty_rate * seconds) {
      add_fault(source + "/corrected",
                absl::StrFormat("%s rose by %d in %.0f s", what, growth, seconds));
    } else {
      reading.add_warnings(absl::StrFormat("%s, at under %g a second", what, counter.faulty_rate));
    }
  }
}

void NoteXids(const std::set<uint64_t>& xids, runner::v1::GpuReading& reading) {
  // It means only that a process was killed, which is how every runner ends.
  constexpr uint64_t kPreemptiveCleanUp = 45;
  // If the application was a runner, its benchmark has failed too.
  constexpr std::array<uint64_t, 5> kOfApplications = {13, 31, 43, 68, 109};
  std::vector<uint64_t> faults;
  for (const uint64_t xid : xids) {
    if (std::ranges::count(kOfApplications, xid) > 0) {
      reading.add_warnings(absl::StrCat("Xid ", xid, ", which an application causes"));
    } else if (xid != kPreemptiveCleanUp) {
      faults.push_back(xid);
    }
  }
  if (!faults.empty())
    (*reading.mutable_errors())["xid"] = "the driver reported Xid " + absl::StrJoin(faults, ", ");
}

}  // namespace gpugate
