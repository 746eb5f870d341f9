#include "http/sse.h"

#include <algorithm>

namespace sandlot::http {
namespace {

constexpr std::string_view kLineBreaks = "\r\n";

// By stretches, since find_first_of() makes a call for each byte and one find() might search all
// the rest again for each line.
size_t findLineBreak(std::string_view text) {
  constexpr size_t kStretch = 1024;
  for (size_t start = 0; start < text.size(); start += kStretch) {
    const std::string_view stretch = text.substr(start, kStretch);
    const size_t found = std::min(stretch.find('\n'), stretch.find('\r'));
    if (found != std::string_view::npos) return start + found;
  }
  return std::string_view::npos;
}

// Writes each line of the text as a field of that name.
void addLines(std::string& frame, std::string_view name, std::string_view text) {
  while (true) {
    const size_t end = findLineBreak(text);
    frame.append(name).append(": ").append(text.substr(0, end)).append("\n");
    if (end == std::string_view::npos) return;
    text.remove_prefix(end + (text.substr(end).starts_with(kLineBreaks) ? 2 : 1));
  }
}

void addLine(std::string& frame, std::string_view name, std::string_view text) {
  if (text.find_first_of(kLineBreaks) != std::string_view::npos) {
    throw Error(Code::Internal, "an event's name and id cannot have a line break");
  }
  if (!text.empty()) addLines(frame, name, text);
}

}  // namespace

Task<> EventWriter::begin(int status) {
  Headers& headers = exchange_.responseHeaders();
  headers.set("Content-Type", "text/event-stream");
  headers.set("Cache-Control", "no-cache");
  // Or nginx, in front of the server, holds events back.
  headers.set("X-Accel-Buffering", "no");
  co_await exchange_.begin(status);
}

Task<> EventWriter::send(std::string_view name, std::string_view data, std::string_view id) {
  constexpr size_t kRoomForNames = 32;
  std::string frame;
  frame.reserve(id.size() + name.size() + data.size() + kRoomForNames);
  addLine(frame, "id", id);
  addLine(frame, "event", name);
  addLines(frame, "data", data);
  frame += '\n';
  co_await exchange_.write(frame);
}

Task<> EventWriter::comment(std::string_view text) {
  std::string frame;
  addLines(frame, "", text);
  frame += '\n';
  co_await exchange_.write(frame);
}

void EventReader::feed(std::string_view bytes) {
  while (!bytes.empty()) {
    if (std::exchange(afterReturn_, false) && bytes.front() == '\n') {
      bytes.remove_prefix(1);
      continue;
    }
    const size_t end = findLineBreak(bytes);
    line_ += bytes.substr(0, end);
    if (line_.size() + partial_.data.size() > limit_) throw tooLarge("an event", limit_);
    if (end == std::string_view::npos) return;
    afterReturn_ = bytes[end] == '\r';
    bytes.remove_prefix(end + 1);
    takeLine(std::exchange(line_, {}));
  }
}

void EventReader::takeLine(std::string_view line) {
  if (std::exchange(isFirstLine_, false) && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  if (line.empty()) {
    Event event = std::exchange(partial_, {});
    if (event.data.empty()) return;
    event.data.pop_back();
    ready_.push_back(std::move(event));
    return;
  }
  const std::string_view name = line.substr(0, line.find(':'));
  std::string_view value = line.substr(std::min(name.size() + 1, line.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);
  if (name == "data") partial_.data.append(value).append("\n");
  if (name == "event") partial_.name = value;
  if (name == "id" && value.find('\0') == std::string_view::npos) partial_.id = value;
}

std::optional<Event> EventReader::next() {
  if (ready_.empty()) return std::nullopt;
  Event event = std::move(ready_.front());
  ready_.pop_front();
  return event;
}

}  // namespace sandlot::http
