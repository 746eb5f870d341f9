#include "guest/net/network.h"

#include <sys/mount.h>

#include "base/files.h"
#include "guest/net/responders.h"

namespace sandlot::guest {
namespace net {
namespace {

class AttemptsResponder final : public Responder {
 public:
  AttemptsResponder(Attempts& attempts, Action wake) : attempts_(attempts) {
    attempts.onNew = std::move(wake);
  }

  bool step(link::Lane& lane) override {
    while (const auto refusal = lane.receive()) {
      attempts_.refuse(link::decode<link::Number>(*refusal).value);
    }
    while (lane.hasRoom()) {
      const auto attempt = attempts_.next(announced_);
      if (!attempt) break;
      announced_ = attempt->id;
      sendResult(lane, *attempt);
    }
    return !lane.ended();
  }

 private:
  Attempts& attempts_;
  uint64_t announced_ = 0;
};

// In many images the file is a link that leads nowhere, so the link itself is covered. The address
// is not a loopback one, which container engines would not pass on.
void coverResolvConf() {
  const fs::path source = "/run/sandlot/resolv.conf";
  const fs::path target = "/etc/resolv.conf";
  writeFile(source, "nameserver 192.0.0.1\noptions edns0\n", 0644);
  if (!fs::exists(fs::symlink_status(target))) writeFile(target, "", 0644);
  const Fd cover(checked(open_tree(AT_FDCWD, source.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
                         "open the name server's file"));
  checked(move_mount(cover.get(), "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH),
          "cover /etc/resolv.conf");
}

void serve(Dispatcher& dispatcher) {
  using link::Method;
  static const Sockets sockets = wire();
  static Attempts attempts(sockets);
  dispatcher.onStream<link::Nothing>(Method::WatchConnections, [](link::Nothing, Action wake) {
    return std::make_unique<AttemptsResponder>(attempts, std::move(wake));
  });
  dispatcher.onStream<link::Number>(Method::CarryConnection, [](link::Number id, Action wake) {
    return carryConnection(attempts, id.value, std::move(wake));
  });
  dispatcher.onStream<link::Nothing>(Method::CarryDatagrams, [](link::Nothing, const Action& wake) {
    return carryDatagrams(sockets, wake);
  });
  coverResolvConf();
}

}  // namespace
}  // namespace net

void serveNetwork(Dispatcher& dispatcher) {
  try {
    net::serve(dispatcher);
  } catch (const std::exception& failure) {
    report(std::string("no network: ") + failure.what());
  }
}

}  // namespace sandlot::guest
