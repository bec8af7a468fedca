#include "formats/readers/json_values.h"

#include <algorithm>
#include <array>
#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parser.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "formats/readers/invalid.h"
#include "formats/readers/limits.h"
#include "re2/re2.h"

namespace gpugate {
namespace {

namespace json = boost::json;

// With the comma of objects that were cut out of an array, and the Ctrl-Z that ends a DOS file.
constexpr LazyRE2 kBetweenObjects = {
    R"((?:[\s,\x1a\x{feff}]+|(?://|#|```|~~~).*|(?s:/\*.*?\*/))*)"};
constexpr LazyRE2 kJsonStart = {R"((?:\[\s*)?\{\s*(?:["}]|/[/*]))"};

std::string_view AtNextObject(std::string_view text) {
  if (!text.starts_with('{')) RE2::Consume(&text, *kBetweenObjects);
  return text;
}

std::string FaultOf(boost::system::error_code error) {
  if (error == json::error::incomplete) return "the JSON is cut short";
  if (error == json::error::too_deep)
    return absl::StrCat("the JSON is nested deeper than the limit of ", kDeepestJson, " levels");
  return absl::StrCat("this is not valid JSON (", error.message(), ")");
}

// A parsed value takes 24 bytes or more, though its text may take two.
bool HasTooManyValues(std::string_view text) {
  const auto starts_value = [](char c) { return c == ',' || c == '[' || c == '{'; };
  return std::cmp_greater(std::ranges::count_if(text, starts_value), kMostJsonValues);
}

}  // namespace

JsonValue JsonValue::operator[](std::string_view key) const {
  return JsonValue(is_object() ? value_->get_object().if_contains(key) : nullptr);
}

JsonValue JsonValue::First() const {
  return JsonValue(is_array() ? value_->get_array().if_contains(0) : nullptr);
}

std::vector<JsonValue> JsonValue::Items() const {
  std::vector<JsonValue> items;
  if (!is_array()) return items;
  items.reserve(value_->get_array().size());
  for (const json::value& item : value_->get_array()) items.emplace_back(&item);
  return items;
}

std::vector<std::pair<std::string_view, JsonValue>> JsonValue::Members() const {
  std::vector<std::pair<std::string_view, JsonValue>> members;
  if (!is_object()) return members;
  members.reserve(value_->get_object().size());
  for (const json::key_value_pair& member : value_->get_object())
    members.emplace_back(member.key(), &member.value());
  return members;
}

bool JsonValue::exists() const { return value_ != nullptr && !value_->is_null(); }
bool JsonValue::is_array() const { return exists() && value_->is_array(); }
bool JsonValue::is_object() const { return exists() && value_->is_object(); }
bool JsonValue::is_string() const { return exists() && value_->is_string(); }

std::string JsonValue::Text() const {
  if (!exists()) return "";
  if (is_string()) return std::string(value_->get_string().subview());
  if (!value_->is_double()) return json::serialize(*value_);
  // Boost would write 0.5 as "5E-1".
  std::array<char, 32> text = {};
  return {text.data(), std::to_chars(text.begin(), text.end(), value_->get_double()).ptr};
}

double JsonValue::Number() const {
  if (exists() && value_->is_number()) return value_->to_number<double>();
  double number = 0;
  return is_string() && absl::SimpleAtod(value_->get_string().subview(), &number) ? number : NAN;
}

std::optional<uint64_t> JsonValue::Count() const {
  const double number = Number();
  if (number >= 0 && number <= 0x1p53 && number == std::floor(number))
    return static_cast<uint64_t>(number);
  return std::nullopt;
}

bool StartsWithJson(std::string_view text) {
  text = AtNextObject(text);
  return RE2::Consume(&text, *kJsonStart);
}

size_t FindJson(std::string_view text) {
  static const RE2 at_line_start(absl::StrCat(R"((?m)^[ \t]*()", kJsonStart->pattern(), ")"));
  std::string_view start;
  return RE2::PartialMatch(text, at_line_start, &start) ? start.data() - text.data()
                                                        : std::string_view::npos;
}

JsonObjects::JsonObjects(std::string_view text, size_t start, std::string file)
    : rest_(text), file_(std::move(file)) {
  Advance(start);
}

JsonObjects::~JsonObjects() = default;

void JsonObjects::Advance(size_t bytes) {
  line_of_rest_ += static_cast<int>(std::ranges::count(rest_.substr(0, bytes), '\n'));
  rest_.remove_prefix(bytes);
}

absl::StatusOr<bool> JsonObjects::Next() {
  if (parsed_ == nullptr && (rest_.size() > kLargestJson || HasTooManyValues(rest_))) {
    return absl::ResourceExhaustedError(
        absl::StrCat(file_, ": JSON is limited to ", kLargestJson >> 20U, " MiB and ",
                     kMostJsonValues, " values; divide the file, or use CSV"));
  }
  if (JsonValue(parsed_.get()).is_array() && ++item_ < parsed_->get_array().size()) return true;
  Advance(rest_.size() - AtNextObject(rest_).size());
  if (rest_.empty()) return false;
  line_ = line_of_rest_;
  if (!rest_.starts_with('{') && !rest_.starts_with('['))
    return Invalid(file_, ":", line_, ": this line follows JSON, but is not JSON; remove it");

  json::parse_options options;
  options.max_depth = kDeepestJson;
  options.numbers = json::number_precision::precise;
  options.allow_comments = options.allow_trailing_commas = options.allow_infinity_and_nan = true;
  json::parser parser({}, options);
  parser.reset(json::make_shared_resource<json::monotonic_resource>());
  boost::system::error_code error;
  Advance(parser.write_some(rest_, error));
  if (error) return Invalid(file_, ":", line_of_rest_, ": ", FaultOf(error));
  parsed_ = std::make_unique<json::value>(parser.release());
  item_ = 0;
  return true;
}

JsonValue JsonObjects::current() const {
  const JsonValue whole(parsed_.get());
  return whole.is_array() ? JsonValue(parsed_->get_array().if_contains(item_)) : whole;
}

absl::Status JsonObjects::Locate(const absl::Status& status) const {
  if (parsed_->is_array()) return Invalid(file_, ": item ", item_ + 1, ": ", status.message());
  if (line_ == 1 && rest_.empty()) return Invalid(file_, ": ", status.message());
  return Invalid(file_, ":", line_, ": ", status.message());
}

}  // namespace gpugate
