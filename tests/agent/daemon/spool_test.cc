#include "agent/daemon/spool.h"

#include "common/base/files.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

class SpoolTest : public testing::Test {
 protected:
  Spool Open() const { return Spool::Open(folder_.path() / "spool").value(); }

  TemporaryFolder folder_ = TemporaryFolder::Create().value();
  v1::TrialReport report_ = FromText<v1::TrialReport>("run_key: '../k' trial { number: 2 }");
};

TEST_F(SpoolTest, KeepsATrialAcrossRestartsUntilItsReceipt) {
  ASSERT_OK(Open().Add(report_));
  Open().Remove(FromText<v1::Receipt>("run_key: '../k' trial: 1"));
  ASSERT_THAT(Open().Pending(), SizeIs(1));
  EXPECT_EQ(Open().Pending()[0].SerializeAsString(), report_.SerializeAsString());
  Open().Remove(FromText<v1::Receipt>("run_key: '../k' trial: 2"));
  EXPECT_TRUE(Open().empty());
}

TEST_F(SpoolTest, SetsADamagedFileAside) {
  ASSERT_OK(Open().Add(report_));
  WriteFile(folder_.path() / "spool/bad.trial", "\xff\xff");
  EXPECT_THAT(Open().Pending(), SizeIs(1));
  EXPECT_EQ(ReadFile(folder_.path() / "spool/bad.trial.damaged").value(), "\xff\xff");
}

TEST_F(SpoolTest, KeepsATrialInMemoryIfTheDiskRefusesIt) {
  Spool spool = Open();
  std::filesystem::remove(folder_.path() / "spool");
  EXPECT_THAT(ErrorOf(spool.Add(report_)), HasSubstr("cannot write"));
  EXPECT_THAT(spool.Pending(), SizeIs(1));
}

}  // namespace
}  // namespace gpugate
