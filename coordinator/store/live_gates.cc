// The part of Store that keeps live gates.

#include "absl/status/status_macros.h"
#include "absl/strings/str_cat.h"
#include "coordinator/store/statements.h"

namespace gpugate {

absl::StatusOr<int> Store::PutLiveGate(const v1::LiveGate& gate) {
  constexpr int kKept = 1000;
  int id = 0;
  RETURN_IF_ERROR(Write([&](Database& database) -> absl::Status {
    const int is_open = gate.end_case() == v1::LiveGate::END_NOT_SET ? 1 : 0;
    ASSIGN_OR_RETURN(
        id,
        gate.id() == 0
            ? database.QueryInt("INSERT INTO live_gates (open, gate) VALUES (?, ?) RETURNING id",
                                {is_open, &gate})
            : database.QueryInt(
                  "UPDATE live_gates SET open = ?, gate = ? WHERE id = ? RETURNING id",
                  {is_open, &gate, gate.id()}));
    return database.Execute("DELETE FROM live_gates WHERE open = 0 AND id < ?", {id - kKept});
  }));
  return id;
}

absl::StatusOr<v1::LiveGate> Store::GetLiveGate(int id) {
  std::vector<v1::LiveGate> gates;
  RETURN_IF_ERROR(Query("SELECT gate FROM live_gates WHERE id = ?", {id}, ParseInto(gates)));
  if (gates.empty()) return absl::NotFoundError(absl::StrCat("there is no live gate ", id));
  gates.front().set_id(id);
  return std::move(gates.front());
}

absl::StatusOr<std::vector<v1::LiveGate>> Store::OpenLiveGates() {
  std::vector<v1::LiveGate> gates;
  RETURN_IF_ERROR(
      Query("SELECT gate, id FROM live_gates WHERE open = 1", {}, [&](const Database::Row& row) {
        absl::Status parsed = row.Parse(0, gates.emplace_back());
        gates.back().set_id(row.Int(1));
        return parsed;
      }));
  return gates;
}

}  // namespace gpugate
