#include "common/model/packed_trial.h"

#include <random>
#include <sstream>

#include "common/base/compression.h"
#include "common/base/files.h"
#include "common/base/median.h"
#include "common/model/packed_file.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/util/message_differencer.h"
#include "tests/support/recording.h"
#include "tests/support/testing.h"

namespace gpugate {
namespace {

using google::protobuf::util::MessageDifferencer;

v1::Trial Repacked(const v1::Trial& trial, Precision precision, bool with_samples = true) {
  const PackedTrial packed = Pack(trial, precision);
  return Unpack(UnpackLayout(packed.layout).value(), packed.summary,
                with_samples ? packed.samples : "")
      .value();
}

v1::Trial RandomTrial(std::mt19937_64& random) {
  auto trial = FromText<v1::Trial>(
      "run: 3 node: 'n' number: 2 gpus { uuid: 'A' } notes: 'note' stack { name: 's' versions { "
      "key: 'driver' value: '580' } } workload_libraries { key: 'torch' value: '2.9' }");
  const auto one_in = [&](unsigned count) { return random() % count == 0; };
  for (int i = 0; i < 30; ++i) {
    v1::Measurement& one = *trial.add_measurements() =
        FromText<v1::Measurement>("status: STATUS_OK benchmark { unit: 's' better: BETTER_LOWER }");
    one.mutable_benchmark()->set_name(std::string(1, static_cast<char>('a' + (random() % 9))));
    for (const char* gpu : {"B", "A"}) {
      if (one_in(2)) one.add_gpus(gpu);
    }
    if (one_in(3)) one.set_message("text");
    if (one_in(3)) one.mutable_fingerprint()->set_digest(random());
    if (one_in(3)) one.mutable_conditions()->set_sm_clock_mhz(static_cast<int>(random() % 2000));
    if (one_in(5)) one.mutable_conditions()->add_throttle_reasons("thermal");
    if (one_in(5)) {
      one.set_status(v1::STATUS_WRONG);
      continue;
    }
    const int size = static_cast<int>(random() % 200) - 100;
    const bool is_paced = one_in(4);
    for (int count = 1 + static_cast<int>(random() % 6); count > 0; --count) {
      one.add_samples(std::ldexp(std::uniform_real_distribution(1.0, 2.0)(random),
                                 size + (one_in(9) ? 30 : 0)));
      if (is_paced)
        one.mutable_conditions()->add_host_paces(
            std::uniform_real_distribution(1.0F, 2.0F)(random));
    }
  }
  return trial;
}

TEST(PackedTrialTest, ExactPackingLosesNothingAndSixDigitsOnlyTheSeventh) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
  for (int round = 0; round < 100; ++round) {
    const v1::Trial trial = RandomTrial(random);
    EXPECT_TRUE(MessageDifferencer::Equals(Repacked(trial, Precision::kExact), trial)) << round;
    const v1::Trial rounded = Repacked(trial, Precision::kSixDigits);
    EXPECT_TRUE(MessageDifferencer::Equals(Repacked(rounded, Precision::kExact), rounded)) << round;
    for (int i = 0; i < trial.measurements_size(); ++i) {
      const auto& samples = trial.measurements(i).samples();
      for (int j = 0; j < samples.size(); ++j)
        EXPECT_NEAR(rounded.measurements(i).samples(j) / samples[j], 1, 5.1e-6);
    }
  }
}

TEST(PackedTrialTest, KeepsTheFieldsOfANewerAgent) {
  v1::Trial trial = LoadRecording("h200-d/full").front();
  trial.mutable_unknown_fields()->AddVarint(900, 1);
  trial.mutable_gpus(0)->mutable_unknown_fields()->AddVarint(900, 2);
  trial.mutable_measurements(0)->mutable_unknown_fields()->AddVarint(900, 3);
  EXPECT_TRUE(MessageDifferencer::Equals(Repacked(trial, Precision::kExact), trial));
}

TEST(PackedTrialTest, WithoutItsSamplesATrialKeepsItsMedians) {
  const v1::Trial trial = LoadRecording("h200-d/full").front();
  const v1::Trial shrunk = Repacked(trial, Precision::kExact, /*with_samples=*/false);
  EXPECT_TRUE(shrunk.medians_only());
  for (int i = 0; i < trial.measurements_size(); ++i) {
    const double median = Median(trial.measurements(i).samples());
    EXPECT_THAT(shrunk.measurements(i).samples(), ElementsAre(DoubleNear(median, median * 1e-12)));
  }
}

// The checksums catch accidents, so these parts are changed inside them.
TEST(PackedTrialTest, PartsThatDoNotFitAreRefusedOrGiveSomeTrial) {
  std::mt19937_64 random(2);  // NOLINT(bugprone-random-generator-seed,cert-msc32-c,cert-msc51-cpp)
  const auto alter = [&](const std::string& part) {
    google::protobuf::Empty any;
    EXPECT_TRUE(Decompress(part, any).ok());
    std::string plain = any.SerializeAsString();
    if (random() % 2 == 0) plain[random() % plain.size()] = static_cast<char>(random() % 128);
    return Compress(plain);
  };
  int refused = 0;
  constexpr int kRounds = 1000;
  for (int round = 0; round < kRounds; ++round) {
    const PackedTrial packed = Pack(RandomTrial(random), Precision::kSixDigits);
    const auto layout = UnpackLayout(alter(packed.layout));
    const absl::StatusOr<v1::Trial> trial =
        layout.ok() ? Unpack(*layout, alter(packed.summary), alter(packed.samples))
                    : layout.status();
    EXPECT_TRUE(trial.ok() || absl::IsDataLoss(trial.status())) << trial.status();
    refused += trial.ok() ? 0 : 1;
  }
  EXPECT_THAT(refused, AllOf(testing::Gt(0), testing::Lt(kRounds)));
}

TEST(PackedFileTest, GivesBackItsTrialsOrSaysWhatIsWrongWithIt) {
  const TemporaryFolder folder = TemporaryFolder::Create().value();
  const std::filesystem::path file = folder.path() / "run";
  const std::vector<v1::Trial> trials = {LoadRecording("h200-d/full")[0],
                                         LoadRecording("h100-b/tf32-off")[0],
                                         LoadRecording("h200-d/full")[1]};
  std::ostringstream out;
  PackedFileWriter writer(out);
  for (const v1::Trial& trial : trials) writer.Write(trial);
  writer.Finish();
  const std::string whole = out.str();
  const auto error_of = [&](const std::string& bytes) {
    WriteFile(file, bytes);
    size_t count = 0;
    const absl::Status status = ReadPackedFile(file, [&](const v1::Trial& trial) {
      EXPECT_TRUE(MessageDifferencer::Equals(trial, trials.at(count++)));
    });
    EXPECT_TRUE(!status.ok() || count == trials.size());
    return ErrorOf(status);
  };
  EXPECT_EQ(error_of(whole), "");
  EXPECT_THAT(error_of(whole.substr(0, whole.size() - 3)), HasSubstr("cut short"));
  EXPECT_THAT(error_of(whole + whole), HasSubstr("do not join"));
  EXPECT_THAT(error_of("gpugate packed trials 2\n"), HasSubstr("newer"));
  for (size_t at = 30; at < whole.size(); at += 997) {
    std::string damaged = whole;
    damaged[at] ^= 0x10;
    EXPECT_THAT(error_of(damaged), HasSubstr("damaged")) << at;
  }
}

}  // namespace
}  // namespace gpugate
