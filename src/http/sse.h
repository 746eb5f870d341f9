#pragma once

#include <deque>

#include "http/exchange.h"

// Server-sent events.
namespace sandlot::http {

struct Event {
  std::string name;  // Empty for none.
  std::string data;
  std::string id;  // Empty for none.
};

class EventWriter {
 public:
  explicit EventWriter(Exchange& exchange) : exchange_(exchange) {}

  // Sends the response's head.
  Task<> begin(int status = 200);
  // The data may have several lines. A line break in the name or id throws.
  Task<> send(std::string_view name, std::string_view data, std::string_view id = {});
  // Readers skip it, so it serves to keep a quiet stream open.
  Task<> comment(std::string_view text);

 private:
  Exchange& exchange_;
};

// Takes a stream's bytes, cut anywhere, and gives its events.
class EventReader {
 public:
  explicit EventReader(size_t maxEventBytes = 16 << 20) : limit_(maxEventBytes) {}

  void feed(std::string_view bytes);
  // Empty until more has been fed.
  std::optional<Event> next();

 private:
  void takeLine(std::string_view line);

  size_t limit_;
  std::string line_;
  bool afterReturn_ = false;
  bool isFirstLine_ = true;
  Event partial_;
  std::deque<Event> ready_;
};

}  // namespace sandlot::http
