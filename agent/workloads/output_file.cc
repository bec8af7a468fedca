#include "agent/workloads/output_file.h"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <memory>
#include <optional>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "agent/workloads/element_types.h"
#include "common/base/text.h"
#include "common/model/limits.h"
#include "common/model/output_summary.h"
#include "formats/readers/json_values.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

constexpr size_t kChunkElements = size_t{1} << 16U;
constexpr size_t kLargestHeader = size_t{8} << 20U;
// Later ones are summarised as one.
constexpr size_t kMostTensors = 1000;

// OpenSSL's SHA-256 is several times faster than the one behind Digest.
class RunningDigest {
 public:
  RunningDigest() { EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr); }
  void Add(std::string_view bytes) { EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()); }
  std::string Finish() {
    std::string digest(32, '\0');
    EVP_DigestFinal_ex(state_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
    return absl::BytesToHexString(digest);
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

// Where a tensor lies in its file.
struct StoredTensor {
  std::string name;
  const StoredType* type = FindStoredType("U8");
  std::vector<int64_t> shape;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

class OutputReader {
 public:
  OutputReader(const std::filesystem::path& path, uint64_t size)
      : path_(path), size_(size), file_(path, std::ios::binary) {}

  absl::StatusOr<v1::Output> Read() {
    if (!file_) return absl::ErrnoToStatus(errno, "cannot read " + path_.string());
    const std::string start = BytesAt(0, std::min<uint64_t>(size_, kChunkElements));
    std::vector<StoredTensor> tensors = {{.bytes = size_}};
    if (start.starts_with("\x93NUMPY")) {
      ASSIGN_OR_RETURN(tensors, ListNpy(start));
    } else if (absl::EndsWithIgnoreCase(path_.native(), ".safetensors")) {
      ASSIGN_OR_RETURN(tensors, ListSafetensors());
    } else if (!absl::StrContains(start, '\0') && std::ranges::any_of(start, absl::ascii_isdigit)) {
      return ReadText();
    }
    for (size_t i = 0; i < tensors.size(); ++i) {
      const StoredTensor& tensor = tensors[i];
      if (i < kMostTensors)
        summariser_.BeginTensor(tensor.name, std::string(tensor.type->name), tensor.shape);
      if (i == kMostTensors)
        summariser_.BeginTensor(tensor.name + " and the tensors after it", "mixed", {});
      RETURN_IF_ERROR(ReadTensor(tensor));
    }
    return Finish();
  }

 private:
  absl::Status Damaged(std::string_view how) const {
    return absl::DataLossError(absl::StrCat(path_.string(), " ", how));
  }

  std::string BytesAt(uint64_t offset, uint64_t count) {
    std::string bytes(count, '\0');
    file_.clear();
    file_.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes));
    bytes.resize(file_.gcount());
    return bytes;
  }

  static uint64_t LittleEndian(std::string_view bytes) {
    uint64_t number = 0;
    std::memcpy(&number, bytes.data(), std::min(bytes.size(), sizeof(number)));
    return number;
  }

  // An array of records, of complex numbers or in the other byte order is read as its bytes.
  absl::StatusOr<std::vector<StoredTensor>> ListNpy(std::string_view start) {
    constexpr size_t kMagic = 8;
    const size_t length_bytes = start.size() > kMagic && start[6] == 1 ? 2 : 4;
    const uint64_t length =
        start.size() > kMagic ? LittleEndian(start.substr(kMagic, length_bytes)) : size_;
    StoredTensor tensor = {.offset = kMagic + length_bytes + length};
    if (tensor.offset > size_ || length > kLargestHeader)
      return Damaged("is cut short in its header");
    tensor.bytes = size_ - tensor.offset;
    const std::string header = BytesAt(kMagic + length_bytes, length);
    std::string type;
    std::string shape;
    if (!RE2::PartialMatch(header, R"(['"]descr['"]:\s*['"][<|=](\w+)['"])", &type) ||
        FindStoredType(type) == nullptr ||
        !RE2::PartialMatch(header, R"(['"]shape['"]:\s*\(([\d,\s]*)\))", &shape)) {
      return std::vector{tensor};
    }
    tensor.type = FindStoredType(type);
    for (const std::string_view part : absl::StrSplit(shape, ',', absl::SkipWhitespace())) {
      if (!absl::SimpleAtoi(part, &tensor.shape.emplace_back()))
        return Damaged("has an impossible shape");
    }
    if (RE2::PartialMatch(header, R"(fortran_order['"]:\s*True)")) {
      tensor.name = "its transpose";
      std::ranges::reverse(tensor.shape);
    }
    return std::vector{tensor};
  }

  // By name, and without the metadata, since neither the order nor a date is part of an answer.
  absl::StatusOr<std::vector<StoredTensor>> ListSafetensors() {
    constexpr uint64_t kLengthBytes = 8;
    const uint64_t length = LittleEndian(BytesAt(0, kLengthBytes));
    if (length == 0 || length > size_) return Damaged("is not a safetensors file, or is cut short");
    RETURN_IF_ERROR(CheckLimit(length, kLargestHeader, "bytes in the header of " + path_.string()));
    const std::string text = BytesAt(kLengthBytes, length);
    JsonObjects header(text, 0, path_.string());
    RETURN_IF_ERROR(header.Next().status());
    std::vector<StoredTensor> tensors;
    for (const auto& [name, entry] : header.current().Members()) {
      if (name == "__metadata__") continue;
      const std::vector<JsonValue> ends = entry["data_offsets"].Items();
      const uint64_t begin = ends.size() == 2 ? ends[0].Count().value_or(1) : 1;
      const uint64_t end = ends.size() == 2 ? ends[1].Count().value_or(0) : 0;
      if (begin > end) return Damaged(absl::StrCat("does not say where ", name, " lies"));
      StoredTensor& tensor =
          tensors.emplace_back(StoredTensor{.name = std::string(name),
                                            .offset = kLengthBytes + length + begin,
                                            .bytes = end - begin});
      const StoredType* type = FindStoredType(entry["dtype"].Text());
      if (type == nullptr) continue;
      tensor.type = type;
      for (const JsonValue& part : entry["shape"].Items())
        tensor.shape.push_back(static_cast<int64_t>(part.Count().value_or(0)));
    }
    std::ranges::sort(tensors, {}, &StoredTensor::name);
    return tensors;
  }

  absl::Status ReadTensor(const StoredTensor& tensor) {
    auto expected = static_cast<double>(tensor.type->bytes);
    for (const int64_t length : tensor.shape) expected *= static_cast<double>(length);
    if (tensor.offset + tensor.bytes > size_ ||
        (!tensor.shape.empty() && expected != static_cast<double>(tensor.bytes)))
      return Damaged("is cut short, or has another size than its header says");
    digest_.Add(absl::StrCat(tensor.name, "\n", tensor.type->name, "\n",
                             absl::StrJoin(tensor.shape, ","), "\n"));
    std::vector<double> elements;
    const uint64_t chunk = kChunkElements * tensor.type->bytes;
    for (uint64_t done = 0; done < tensor.bytes; done += chunk) {
      const uint64_t wanted = std::min(chunk, tensor.bytes - done);
      const std::string bytes = BytesAt(tensor.offset + done, wanted);
      if (bytes.size() < wanted) return Damaged("could not be read to its end");
      digest_.Add(bytes);
      elements.resize(bytes.size() / tensor.type->bytes);
      tensor.type->decode(bytes.data(), elements);
      summariser_.Add(elements);
    }
    return absl::OkStatus();
  }

  // Its numbers are one tensor, and its other words are that tensor's type. Spacing does not count.
  absl::StatusOr<v1::Output> ReadText() {
    constexpr size_t kLongestWord = 1000;
    const std::string_view separators = " \t\r\n,;:=[](){}\"'";
    summariser_.BeginTensor("", "", {});
    RunningDigest words;
    std::vector<double> numbers;
    std::string word;
    const auto end_word = [&] {
      if (double number = 0; absl::SimpleAtod(word, &number)) {
        numbers.push_back(number);
      } else if (!word.empty()) {
        words.Add(word + " ");
      }
      word.clear();
    };
    for (uint64_t offset = BytesAt(0, 3) == "\xEF\xBB\xBF" ? 3 : 0; offset < size_;
         offset += kChunkElements) {
      for (const char c : BytesAt(offset, kChunkElements)) {
        if (absl::StrContains(separators, c) || word.size() == kLongestWord) end_word();
        if (!absl::StrContains(separators, c)) word += c;
      }
      if (offset + kChunkElements >= size_) end_word();
      digest_.Add({reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double)});
      summariser_.Add(numbers);
      numbers.clear();
    }
    const std::string type =
        absl::StrCat("text with the words ", words.Finish().substr(0, 8), " and numbers");
    digest_.Add(type);
    v1::Output output = Finish();
    output.mutable_tensors(0)->set_type(type);
    return output;
  }

  v1::Output Finish() {
    v1::Output output = std::move(summariser_).Finish();
    output.set_digest(digest_.Finish());
    return output;
  }

  std::filesystem::path path_;
  uint64_t size_;
  std::ifstream file_;
  OutputSummariser summariser_;
  RunningDigest digest_;
};

}  // namespace

absl::StatusOr<v1::Output> SummariseOutputFile(const std::filesystem::path& file) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(file, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot read " + file.string());
  if (size == 0) return absl::DataLossError(file.string() + " is empty");
  return OutputReader(file, size).Read();
}

}  // namespace gpugate
