// A thin front for Boost.JSON, which reads the NaN and Infinity that Python and Google Benchmark
// write, and keeps an object's members in order.

#ifndef GPUGATE_FORMATS_READERS_JSON_VALUES_H_
#define GPUGATE_FORMATS_READERS_JSON_VALUES_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace boost::json {
class value;  // NOLINT(readability-identifier-naming): Boost's own name.
}

namespace gpugate {

// A view of one value. Whatever is missing, or of another type than was asked for, reads as empty.
class JsonValue {
 public:
  explicit JsonValue(const boost::json::value* value = nullptr) : value_(value) {}

  JsonValue operator[](std::string_view key) const;
  JsonValue First() const;  // Of an array.
  std::vector<JsonValue> Items() const;
  std::vector<std::pair<std::string_view, JsonValue>> Members() const;

  bool exists() const;  // And is not null.
  bool is_array() const;
  bool is_object() const;
  bool is_string() const;

  // A string without its quotes, and anything else as JSON.
  std::string Text() const;
  // Also of a string that holds a number. NaN if there is none.
  double Number() const;
  // Absent unless it is a whole number from 0 to 2^53.
  std::optional<uint64_t> Count() const;

 private:
  const boost::json::value* value_;
};

// Whether the text starts with a JSON object or an array of them, after any comments and fences.
bool StartsWithJson(std::string_view text);

// The offset of the first line that starts with such JSON, or npos.
size_t FindJson(std::string_view text);

// The objects of a file, in order: one alone, one after another as in JSON lines, or the items of
// an array. Comments and Markdown fences may stand between them.
class JsonObjects {
 public:
  // `text` must outlive this. Reading begins at the offset `start`.
  JsonObjects(std::string_view text, size_t start, std::string file);
  ~JsonObjects();

  // Moves to the next object, which ends the life of the previous one. False at the end.
  absl::StatusOr<bool> Next();

  // Calls `visit` with the current object and with each later one, and says where an error arose.
  template <typename Visit>
  absl::Status ForEach(const Visit& visit) {
    while (true) {
      if (const absl::Status status = visit(current()); !status.ok()) return Locate(status);
      if (const absl::StatusOr<bool> more = Next(); !more.value_or(false)) return more.status();
    }
  }

  JsonValue current() const;
  const std::string& file() const { return file_; }
  int line() const { return line_; }  // On which the object, or its array, starts.

 private:
  void Advance(size_t bytes);
  absl::Status Locate(const absl::Status& status) const;

  std::string_view rest_;
  std::string file_;
  std::unique_ptr<boost::json::value> parsed_;
  size_t item_ = 0;  // If `parsed_` is an array.
  int line_ = 1;
  int line_of_rest_ = 1;
};

}  // namespace gpugate

#endif  // GPUGATE_FORMATS_READERS_JSON_VALUES_H_
