#pragma once

#include "api/call.h"
#include "api/cursor.h"

namespace sandlot::api {

// One page of a list: reads ?limit= and ?cursor=, and writes {data, next_cursor}.
class Page {
 public:
  Page(const Call& call, std::string_view collection);

  // The position of the last item of the page before, or empty.
  const std::string& after() const { return after_; }
  // How many items to offer. The one beyond the limit shows that there is another page.
  size_t wanted() const { return limit_ + 1; }

  // False if the page was full already.
  bool add(std::string position, const json::object& item);
  Reply finish() const;

 private:
  Cursors cursors_;
  size_t limit_;
  std::string after_;

  std::string items_;
  size_t count_ = 0;
  std::string last_;
  bool more_ = false;
};

}  // namespace sandlot::api
