#include "coordinator/schedules/cron.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status_macros.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace gpugate {
namespace {

// The longest wait for a 29 February.
constexpr int kLongestGapDays = 8 * 366;
constexpr int kMinutesInDay = 24 * 60;

struct FieldKind {
  std::string_view name;
  int least;
  int most;
  std::string_view words;  // Three letters each, from `least` on.
};

constexpr std::array<FieldKind, 5> kFields = {{
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"weekday", 0, 7, "sunmontuewedthufrisat"},
}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kShorthands = {{
    {"@hourly", "0 * * * *"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"},
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
}};

std::optional<int> ParseValue(std::string_view text, const FieldKind& kind) {
  for (size_t at = 0; at < kind.words.size(); at += 3) {
    if (kind.words.substr(at, 3) == text) return kind.least + static_cast<int>(at / 3);
  }
  int value = 0;
  if (!absl::SimpleAtoi(text, &value) || value < kind.least || value > kind.most)
    return std::nullopt;
  return value;
}

// "*", "5", "1-5", any of them with "/STEP".
bool AddRange(std::string_view text, const FieldKind& kind, std::bitset<64>& field) {
  const size_t slash = text.find('/');
  const bool stepped = slash != std::string_view::npos;
  int step = 1;
  if (stepped &&
      (!absl::SimpleAtoi(text.substr(slash + 1), &step) || step < 1 || step > kind.most)) {
    return false;
  }
  text = text.substr(0, slash);
  std::optional<int> first = kind.least;
  std::optional<int> last = kind.most;
  if (const size_t dash = text.find('-'); dash != std::string_view::npos) {
    first = ParseValue(text.substr(0, dash), kind);
    last = text.substr(dash + 1) == "sun" ? 7 : ParseValue(text.substr(dash + 1), kind);
  } else if (text != "*") {
    first = ParseValue(text, kind);
    if (!stepped) last = first;
  }
  if (!first || !last || *first > *last) return false;
  for (int value = *first; value <= *last; value += step) field.set(value);
  return true;
}

}  // namespace

absl::StatusOr<Cron> Cron::Parse(std::string_view text) {
  const auto bad = [text](std::string_view problem) {
    return absl::InvalidArgumentError(absl::StrCat("the cron expression \"", text, "\" ", problem));
  };
  std::string expression = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  for (const auto& [word, meaning] : kShorthands) {
    if (expression == word) expression = meaning;
  }
  const std::vector<std::string_view> words =
      absl::StrSplit(expression, absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.size() != kFields.size()) {
    return bad("is not five fields (minute, hour, day, month, weekday), such as \"0 3 * * *\"");
  }
  Cron cron;
  const std::array fields = {&cron.minutes_, &cron.hours_, &cron.days_, &cron.months_,
                             &cron.weekdays_};
  for (size_t i = 0; i < kFields.size(); ++i) {
    for (const std::string_view range : absl::StrSplit(words[i], ',')) {
      if (AddRange(range, kFields[i], *fields[i])) continue;
      return bad(absl::StrCat("has \"", range, "\" for the ", kFields[i].name, ", which runs from ",
                              kFields[i].least, " to ", kFields[i].most));
    }
  }
  if (cron.weekdays_[7]) cron.weekdays_.set(0);
  cron.either_day_ = !words[2].starts_with('*') && !words[4].starts_with('*');
  if (cron.Next(absl::UnixEpoch(), absl::UTCTimeZone()) == absl::InfiniteFuture())
    return bad("never fires");
  return cron;
}

absl::Time Cron::Next(absl::Time time, absl::TimeZone zone) const { return Search(time, zone, 1); }

absl::Time Cron::Latest(absl::Time time, absl::TimeZone zone) const {
  return Search(time, zone, -1);
}

bool Cron::FiresOn(absl::CivilDay day) const {
  const bool by_day = days_[day.day()];
  const bool by_weekday = weekdays_[(static_cast<int>(absl::GetWeekday(day)) + 1) % 7];
  return months_[day.month()] && (either_day_ ? by_day || by_weekday : by_day && by_weekday);
}

absl::Time Cron::Search(absl::Time time, absl::TimeZone zone, int direction) const {
  const bool forwards = direction > 0;
  // The search starts one day in the opposite direction, in case the clocks changed near midnight.
  absl::CivilDay day = absl::ToCivilDay(time, zone) - direction;
  for (int days = 0; days <= kLongestGapDays; ++days, day += direction) {
    if (!FiresOn(day)) continue;
    for (int i = 0; i < kMinutesInDay; ++i) {
      const int minute = forwards ? i : kMinutesInDay - 1 - i;
      if (!hours_[minute / 60] || !minutes_[minute % 60]) continue;
      const absl::Time firing = absl::FromCivil(absl::CivilMinute(day) + minute, zone);
      if ((firing > time) == forwards) return firing;
    }
  }
  return forwards ? absl::InfiniteFuture() : absl::InfinitePast();
}

}  // namespace gpugate
