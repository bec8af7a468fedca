// What nearly every test needs.

#ifndef GPUGATE_TESTS_SUPPORT_TESTING_H_
#define GPUGATE_TESTS_SUPPORT_TESTING_H_

#include <filesystem>
#include <functional>
#include <ostream>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "google/protobuf/message.h"
#include "gtest/gtest.h"

#define ASSERT_OK(expression) ASSERT_EQ(::gpugate::StatusOf(expression), absl::OkStatus())

namespace gpugate {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::StartsWith;
using ::testing::UnorderedElementsAre;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Empty for a success.
std::string ErrorOf(const auto& result) { return std::string(StatusOf(result).message()); }

// Polls until `condition` holds. False after a minute.
bool Eventually(const std::function<bool()>& condition);

bool ProcessIsGone(int pid);

// Also creates the folders above it.
void WriteFile(const std::filesystem::path& path, std::string_view contents);

void ParseText(std::string_view text, google::protobuf::Message& message);
void ParseJson(std::string_view json, google::protobuf::Message& message);

template <typename Message>
Message FromText(std::string_view text) {
  Message message;
  ParseText(text, message);
  return message;
}

template <typename Message>
Message FromJson(std::string_view json) {
  Message message;
  ParseJson(json, message);
  return message;
}

}  // namespace gpugate

#endif  // GPUGATE_TESTS_SUPPORT_TESTING_H_
