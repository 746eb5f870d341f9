#pragma once

#include <map>

#include "store/database.h"

namespace sandlot::store {

// Those in this process who listen to a database.
class Audience {
 public:
  void add(std::string channel, Database::Listener listener);

  // Any thread may call these. The listeners hear of it from the loop.
  void tell(std::string channel, std::string payload) const;
  void tellAllOfGap() const;

 private:
  using Listeners = std::multimap<std::string, Database::Listener>;
  void post(std::optional<std::string> channel, std::string payload) const;

  std::shared_ptr<Listeners> listeners_ = std::make_shared<Listeners>();
};

}  // namespace sandlot::store
