#pragma once

#include <list>

#include "control/sandboxes.h"
#include "store/ports.h"

namespace sandlot::control {

// Which of a sandbox's ports can be reached by host name, and the requests that are doing so.
class Ports {
 public:
  Ports(store::Database& database, Sandboxes& sandboxes)
      : database_(database), sandboxes_(sandboxes) {}

  // These work in any state and wake nothing. A repeated key changes nothing, and gives the port as
  // it is now.
  Task<store::Exposure> open(Caller caller, std::string sandboxId, uint16_t port,
                             store::Visibility visibility, store::IdempotencyKey key);
  Task<store::Exposure> close(Caller caller, std::string sandboxId, uint16_t port,
                              store::IdempotencyKey key);
  Task<std::vector<store::Exposure>> list(Caller caller, std::string sandboxId);

  // Empty if it was never opened or closed.
  Task<std::optional<store::Exposure>> find(std::string sandboxId, uint16_t port);

  // A request under way. It ends when the last copy is destroyed.
  struct Visit {
    uint16_t port = 0;
    std::function<void()> cut;  // Called once the port no longer admits it.
    bool showedToken = false;
  };

  // Begin the visit before find(), so that no change falls between the two. Too many at once is
  // Code::RateLimited.
  std::shared_ptr<Visit> beginVisit(const std::string& sandboxId, Visit visit);

 private:
  // Without a visibility it closes the port.
  Task<store::Exposure> change(Caller caller, std::string sandboxId, uint16_t port,
                               std::optional<store::Visibility> visibility,
                               store::IdempotencyKey key);
  void cutUnwelcome(const store::Exposure& exposure);

  store::Database& database_;
  Sandboxes& sandboxes_;
  std::map<std::string, std::list<Visit>> visitsBySandbox_;
};

}  // namespace sandlot::control
