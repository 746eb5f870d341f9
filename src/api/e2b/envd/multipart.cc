#include "api/e2b/envd/multipart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/text.h"

namespace sandlot::api::e2b::envd {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
constexpr std::string_view kBlankLine = "\r\n\r\n";
constexpr std::string_view kDashes = "--";
constexpr size_t kBoundaryLimit = 200;
constexpr size_t kPaddingLimit = 64;
constexpr size_t kNowhere = std::string_view::npos;

[[noreturn]] void refuse(std::string_view problem) {
  throw Error(Code::InvalidRequest, fmt::format("the multipart body is broken: {}", problem));
}

// Takes a quoted string off the front. Some clients escape a backslash, and browsers do not.
std::string takeQuoted(std::string_view& text) {
  std::string value;
  for (size_t index = 1; index < text.size(); ++index) {
    if (text[index] == '"') {
      text.remove_prefix(index + 1);
      return value;
    }
    const std::string_view pair = text.substr(index, 2);
    if ((pair == "\\\\" || pair == "\\\"") && index + 2 < text.size()) ++index;
    value += text[index];
  }
  refuse("a quoted value in a header has no end");
}

// Of a header such as `form-data; name="file"`, by their names in lower case.
std::map<std::string, std::string> parametersOf(std::string_view text) {
  std::map<std::string, std::string> parameters;
  while (text.find(';') != kNowhere) {
    text.remove_prefix(text.find(';') + 1);
    const size_t end = text.find_first_of("=;");
    if (end == kNowhere || text[end] == ';') continue;
    std::string& value = parameters[lowerCase(trim(text.substr(0, end)))];
    text = trim(text.substr(end + 1));
    value = text.starts_with('"') ? takeQuoted(text)
                                  : std::string(trim(text.substr(0, text.find(';'))));
  }
  return parameters;
}

// Clients escape these few, and not the percent sign itself.
std::string unescapeFilename(std::string name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kEscapes{
      {{"%22", "\""}, {"%0A", "\n"}, {"%0D", "\r"}, {"%09", "\t"}}};
  for (const auto& [escape, character] : kEscapes) {
    for (size_t at = name.find(escape); at != kNowhere; at = name.find(escape, at)) {
      name.replace(at, escape.size(), character);
    }
  }
  return name;
}

PartBegin readHeaders(std::string_view headers) {
  for (const std::string_view line : split(headers, '\n')) {
    if (lowerCase(trim(line.substr(0, line.find(':')))) != "content-disposition") continue;
    auto parameters = parametersOf(line);
    return {parameters["name"], unescapeFilename(parameters["filename"])};
  }
  refuse("a part has no Content-Disposition header");
}

// What follows a delimiter decides whether it is a boundary, or only content that begins like one.
enum class Sequel { Undecided, Content, NextPart, LastPart };

Sequel sequelOf(std::string_view text) {
  if (text.starts_with(kDashes)) return Sequel::LastPart;
  if (kDashes.starts_with(text)) return Sequel::Undecided;
  text = text.substr(0, kPaddingLimit + kLineEnd.size());
  const size_t padding = std::min(text.find_first_not_of(" \t"), text.size());
  if (padding > kPaddingLimit) return Sequel::Content;
  text.remove_prefix(padding);
  if (text.starts_with(kLineEnd)) return Sequel::NextPart;
  return kLineEnd.starts_with(text) ? Sequel::Undecided : Sequel::Content;
}

}  // namespace

MultipartParser::MultipartParser(std::string_view contentType) {
  const std::string boundary = parametersOf(contentType)["boundary"];
  if (boundary.empty() || boundary.size() > kBoundaryLimit) {
    refuse(fmt::format("Content-Type must name a boundary of 1 to {} characters", kBoundaryLimit));
  }
  delimiter_ = fmt::format("{}{}{}", kLineEnd, kDashes, boundary);
}

void MultipartParser::feed(std::string_view bytes) {
  if (state_ == State::Epilogue) return;
  buffer_.erase(0, std::exchange(taken_, 0));
  buffer_ += bytes;
}

std::optional<MultipartParser::Event> MultipartParser::next() {
  if (state_ == State::Preamble) {
    takeContent();
    takeBoundary();
  }
  if (state_ == State::Headers) return takeHeaders();
  if (state_ != State::Content) return std::nullopt;
  if (const std::string_view bytes = takeContent(); !bytes.empty()) {
    return PartData{std::string(bytes)};
  }
  if (takeBoundary()) return PartEnd();
  return std::nullopt;
}

void MultipartParser::finish() const {
  if (state_ == State::Preamble) refuse("it does not hold the boundary that Content-Type names");
  if (state_ != State::Epilogue) refuse("it ends before its closing boundary");
}

// All up to the first place that is a boundary, or may yet turn out to be one.
std::string_view MultipartParser::takeContent() {
  const std::string_view text = rest();
  size_t end = text.find(delimiter_);
  while (end != kNowhere && sequelOf(text.substr(end + delimiter_.size())) == Sequel::Content) {
    end = text.find(delimiter_, end + 1);
  }
  if (end == kNowhere) end = text.size() - std::min(text.size(), delimiter_.size() - 1);
  taken_ += end;
  return text.substr(0, end);
}

bool MultipartParser::takeBoundary() {
  if (!rest().starts_with(delimiter_)) return false;
  const std::string_view following = rest().substr(delimiter_.size());
  const Sequel sequel = sequelOf(following);
  if (sequel == Sequel::LastPart) state_ = State::Epilogue;
  if (sequel != Sequel::NextPart) return sequel == Sequel::LastPart;
  // The line's end stays: with no headers, it is half of the blank line.
  taken_ += delimiter_.size() + following.find(kLineEnd);
  state_ = State::Headers;
  return true;
}

std::optional<MultipartParser::Event> MultipartParser::takeHeaders() {
  const std::string_view text = rest().substr(0, kHeadersLimit);
  const size_t end = text.find(kBlankLine);
  if (end == kNowhere) {
    if (text.size() < kHeadersLimit) return std::nullopt;
    refuse(fmt::format("a part's headers are over the limit of {} bytes", kHeadersLimit));
  }
  taken_ += end + kBlankLine.size();
  state_ = State::Content;
  return readHeaders(text.substr(0, end));
}

}  // namespace sandlot::api::e2b::envd
