#include <termios.h>
#include <unistd.h>

#include "guest/boot.h"
#include "guest/export/serve.h"
#include "guest/files/services.h"
#include "guest/net/network.h"
#include "guest/ports.h"
#include "guest/process_table.h"
#include "guest/transport.h"
#include "guest/trust.h"

namespace sandlot::guest {
namespace {

[[noreturn]] void run() {
  Fd disk = boot();
  Machine machine(disk.duplicate());
  ProcessTable processes(machine);
  Dispatcher dispatcher;
  serveMachine(dispatcher, machine);
  serveProcesses(dispatcher, processes, machine);
  serveNames(dispatcher, machine);
  serveReading(dispatcher, machine);
  serveUploads(dispatcher, machine);
  serveWatchers(dispatcher, machine);
  serveChanges(dispatcher, machine);
  servePorts(dispatcher);
  serveNetwork(dispatcher);
  tree::serve(dispatcher, std::move(disk));
  serveTrust(dispatcher, machine);

  link::GuestEnd end([&](std::shared_ptr<link::Lane> lane) { dispatcher.adopt(std::move(lane)); });
  Transport transport(kernelArgument("sandlot.link"), end);
  runLoop([&] {
    dispatcher.advance();
    do {
      transport.flush();
    } while (dispatcher.advance());
  });
}

// The kernel takes PID 1's end for a panic, and the host then sees the VM end.
[[noreturn]] void die(std::string_view reason) {
  report(reason);
  tcdrain(STDERR_FILENO);
  _exit(1);
}

}  // namespace
}  // namespace sandlot::guest

int main() {
  using namespace sandlot::guest;
  if (getpid() != 1) die("this is the init of Sandlot's sandboxes, and runs only as their PID 1");
  try {
    run();
  } catch (const std::exception& failure) {
    die(std::string("cannot boot: ") + failure.what());
  }
}
