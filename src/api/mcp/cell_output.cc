#include "api/mcp/cell_output.h"

#include <fmt/format.h>

#include <boost/json/basic_parser_impl.hpp>

#include "base/crypto.h"

namespace sandlot::api::mcp {
namespace {

constexpr size_t kMaxWordBytes = 32;
constexpr size_t kMaxEventDepth = 256;
constexpr size_t kMaxImageText = kMaxImageBytes / 3 * 4 + 4;

void appendUpTo(size_t limit, std::string& text, std::string_view more) {
  text += more.substr(0, limit - text.size());
}

// Hears the parts of events, and picks out the strings at their top level.
class CellEvents {
 public:
  Excerpt transcript;
  std::vector<std::string> images;
  size_t imagesLeftOut = 0;
  bool failed = false;
  bool ended = false;

  // Boost.JSON dictates these names.
  static constexpr size_t max_array_size = SIZE_MAX;
  static constexpr size_t max_object_size = SIZE_MAX;
  static constexpr size_t max_string_size = SIZE_MAX;
  static constexpr size_t max_key_size = SIZE_MAX;
  using Status = json::error_code;

  bool on_document_begin(Status&) {
    depth_ = 0;
    type_ = key_ = partialKey_ = image_ = "";
    return true;
  }
  bool on_document_end(Status&) {
    failed |= type_ == "error";
    ended |= type_ == "end_of_execution";
    return true;
  }
  bool on_object_begin(Status&) { return nest(1); }
  bool on_object_end(size_t, Status&) { return nest(-1); }
  bool on_array_begin(Status&) { return nest(1); }
  bool on_array_end(size_t, Status&) { return nest(-1); }
  bool on_key_part(json::string_view part, size_t, Status&) {
    appendUpTo(kMaxWordBytes, partialKey_, part);
    return true;
  }
  bool on_key(json::string_view part, size_t size, Status& status) {
    on_key_part(part, size, status);
    key_ = std::exchange(partialKey_, "");
    if (isShown() && !isStream()) transcript.endLine();
    return true;
  }
  bool on_string_part(json::string_view part, size_t, Status&) {
    if (depth_ == 1 && key_ == "type") appendUpTo(kMaxWordBytes, type_, part);
    if (isShown()) transcript.add(part);
    if (isImage()) appendUpTo(kMaxImageText, image_, part);
    return true;
  }
  bool on_string(json::string_view part, size_t size, Status& status) {
    on_string_part(part, size, status);
    if (isShown() && !isStream()) transcript.endLine();
    if (isImage()) keepImage();
    return true;
  }
  bool on_number_part(json::string_view, Status&) { return true; }
  bool on_int64(int64_t, json::string_view, Status&) { return true; }
  bool on_uint64(uint64_t, json::string_view, Status&) { return true; }
  bool on_double(double, json::string_view, Status&) { return true; }
  bool on_bool(bool, Status&) { return true; }
  bool on_null(Status&) { return true; }
  bool on_comment_part(json::string_view, Status&) { return true; }
  bool on_comment(json::string_view, Status&) { return true; }

 private:
  bool nest(int step) {
    depth_ += step;
    return true;
  }

  bool isStream() const { return type_ == "stdout" || type_ == "stderr"; }
  bool isImage() const { return depth_ == 1 && (key_ == "png" || key_ == "jpeg"); }
  bool isShown() const {
    return depth_ == 1 &&
           (key_ == "text" || key_ == "name" || key_ == "value" || key_ == "traceback");
  }

  void keepImage() {
    std::string bytes = fromBase64(std::exchange(image_, "")).value_or("");
    if (imageTypeOf(bytes).empty() || images.size() == CellOutput::kMaxImages ||
        imageBytes_ + bytes.size() > kMaxImageBytes) {
      ++imagesLeftOut;
      return;
    }
    imageBytes_ += bytes.size();
    images.push_back(std::move(bytes));
  }

  int depth_ = 0;
  std::string type_;
  std::string key_;
  std::string partialKey_;
  std::string image_;
  size_t imageBytes_ = 0;
};

json::parse_options eventOptions() {
  json::parse_options options;
  options.max_depth = kMaxEventDepth;
  return options;
}

}  // namespace

struct CellOutput::Parser {
  json::basic_parser<CellEvents> events{eventOptions()};
  bool skipsLine = false;
  size_t unreadableLines = 0;
};

CellOutput::CellOutput() : parser_(std::make_unique<Parser>()) {}
CellOutput::~CellOutput() = default;

void CellOutput::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, bytes.find('\n'));
    const bool goesOn = part.size() == bytes.size();
    if (!parser_->skipsLine) {
      json::error_code error;
      parser_->events.write_some(goesOn, part.data(), part.size(), error);
      parser_->unreadableLines += error ? 1 : 0;
      parser_->skipsLine = error || parser_->events.done();
    }
    if (goesOn) return;
    parser_->events.reset();
    parser_->skipsLine = false;
    bytes.remove_prefix(part.size() + 1);
  }
}

bool CellOutput::ended() const { return parser_->events.handler().ended; }

Result CellOutput::result() const {
  const CellEvents& events = parser_->events.handler();
  Result result =
      Result::ofText(events.transcript.empty() ? "[no output]" : events.transcript.text());
  for (const std::string& image : events.images) result.addImage(image);
  if (events.imagesLeftOut > 0) {
    result.addText(fmt::format("[images left out: {}; a result holds {}, of {} MiB in all]",
                               events.imagesLeftOut, kMaxImages, kMaxImageBytes >> 20));
  }
  if (parser_->unreadableLines > 0) result.addText("[a part of the output could not be read]");
  if (events.failed) result.markFailed();
  return result;
}

}  // namespace sandlot::api::mcp
