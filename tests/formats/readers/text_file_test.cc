#include "formats/readers/text_file.h"

#include "common/base/files.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

// The text, or else the error.
std::string Decoded(std::string_view bytes, size_t limit = 1000) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  WriteFile(folder.path() / "a.csv", bytes);
  const absl::StatusOr<std::string> text = ReadTextFile(folder.path() / "a.csv", limit);
  return text.value_or(ErrorOf(text));
}

TEST(TextFileTest, EveryUsualEncodingGivesTheSameText) {
  using std::string_view_literals::operator""sv;
  for (const std::string_view bytes : {"öß,µs–é"sv, "\ufefföß,µs–é"sv, "\xf6\xdf,\xb5s\x96\xe9"sv,
                                       "\xff\xfe\xf6\0\xdf\0,\0\xb5\0s\0\x13\x20\xe9\0"sv,
                                       "\xfe\xff\0\xf6\0\xdf\0,\0\xb5\0s\x20\x13\0\xe9"sv}) {
    EXPECT_EQ(Decoded(bytes), "öß,µs–é");
  }
  EXPECT_EQ(Decoded(""), "");
}

TEST(TextFileTest, OneBadByteLeavesTheRestOfTheFileAlone) {
  EXPECT_EQ(Decoded("größe,caf\xe9,größe"), "größe,café,größe");
}

TEST(TextFileTest, BinaryOrOversizedFileIsRefused) {
  EXPECT_THAT(Decoded(std::string_view("PK\3\4\0\0", 6)), HasSubstr("a.csv is not a text file"));
  EXPECT_THAT(Decoded("12345", 4), HasSubstr("a.csv is over the limit"));
  EXPECT_EQ(Decoded("1234", 4), "1234");
}

}  // namespace
}  // namespace gpugate
