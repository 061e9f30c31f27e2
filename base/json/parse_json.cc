#include "base/json/parse_json.h"

#include "base/status.h"
#include "base/text.h"

namespace berth {
namespace {

using nlohmann::json;

// A pass that builds nothing. The library's own callbacks take quadratic time on lists of objects.
class JsonSizer final : public json::json_sax_t {
 public:
  // An empty object has three bytes of text, and takes hundreds once it is parsed.
  explicit JsonSizer(std::size_t bytes)
      : containers_left_(100'000 + static_cast<std::int64_t>(bytes / 8)) {}

  bool null() override { return count(); }
  bool boolean(bool) override { return count(); }
  bool number_integer(number_integer_t) override { return count(); }
  bool number_unsigned(number_unsigned_t) override { return count(); }
  bool number_float(number_float_t, const string_t&) override { return count(); }
  bool string(string_t&) override { return count(); }
  bool binary(binary_t&) override { return count(); }
  bool key(string_t&) override { return true; }
  bool start_object(std::size_t) override { return nest(1) && count(); }
  bool end_object() override { return nest(-1); }
  bool start_array(std::size_t) override { return nest(1) && count(); }
  bool end_array() override { return nest(-1); }
  bool parse_error(std::size_t, const std::string&, const json::exception& error) override {
    constexpr std::size_t kLongest = 300;
    const std::string_view what = error.what();
    complaint = printable(what.substr(what.find("] ") + 2, kLongest));
    return false;
  }

  std::string complaint;

 private:
  bool count() {
    if (++values_ > 5'000'000) complaint = "has more than five million values";
    return complaint.empty();
  }
  bool nest(int levels) {
    depth_ += levels;
    if (levels > 0 && --containers_left_ < 0)
      complaint = "has too many objects and lists for its size";
    if (depth_ > 64) complaint = "is nested over 64 deep";
    return complaint.empty();
  }

  std::int64_t containers_left_;
  int values_ = 0;
  int depth_ = 0;
};

absl::Status check_bounds(std::string_view text) {
  JsonSizer sizer(text.size());
  return json::sax_parse(text, &sizer, json::input_format_t::json, true, /*ignore_comments=*/true)
             ? absl::OkStatus()
             : absl::InvalidArgumentError(sizer.complaint);
}

}  // namespace

absl::StatusOr<json> parse_bounded_json(std::string_view text) {
  RETURN_IF_ERROR(check_bounds(text));
  return json::parse(text, nullptr, false, /*ignore_comments=*/true);
}

absl::StatusOr<json> parse_bounded_list(std::string_view text, std::string_view key,
                                        const std::function<void(json)>& take) {
  RETURN_IF_ERROR(check_bounds(text));
  bool in_list = false;
  const auto keeps = [&](int depth, json::parse_event_t event, json& parsed) {
    if (depth == 1 && event == json::parse_event_t::key) in_list = parsed == std::string(key);
    if (!in_list || depth != 2 || event != json::parse_event_t::object_end) return true;
    take(std::move(parsed));
    return false;
  };
  return json::parse(text, keeps, false, /*ignore_comments=*/true);
}

}  // namespace berth
