#ifndef GPUGATE_FORMATS_READERS_OTHER_COLUMNS_H_
#define GPUGATE_FORMATS_READERS_OTHER_COLUMNS_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"

namespace gpugate {

// The cells of the columns that gpugate does not know, kept in case one of them is a parameter such
// as a batch size. Names and values are held in one spelling, so that the sides agree.
class OtherColumns {
 public:
  struct Cell {
    std::string_view column;
    std::string_view value;
  };

  // "Batch Size" is "batch_size".
  static std::string Spelling(std::string_view column);

  // Call it with rising row numbers. Empty cells take no memory.
  absl::Status Add(size_t row, std::span<const Cell> cells);

  bool empty() const { return cells_.empty(); }
  bool Has(std::string_view column) const { return by_spelling_.contains(column); }

  // The views are valid until the next Add.
  std::vector<Cell> Of(size_t row) const;
  std::string_view Find(size_t row, std::string_view column) const;  // Empty if there is none.

 private:
  struct Values {
    std::string column;
    std::vector<std::string> texts;
    absl::flat_hash_map<std::string, uint32_t> ids;  // By the written text.
    bool too_many = false;  // To be a parameter. The column's cells are then dropped.
  };
  struct StoredCell {
    uint32_t column;
    uint32_t value;
  };

  std::vector<Values> columns_;
  absl::flat_hash_map<std::string, uint32_t> by_written_name_;
  absl::flat_hash_map<std::string, uint32_t> by_spelling_;
  std::vector<StoredCell> cells_;
  std::vector<uint32_t> starts_;  // Where each row starts in `cells_`, up to the last that has any.
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_OTHER_COLUMNS_H_
