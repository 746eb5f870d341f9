#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <boost/asio/signal_set.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <csignal>

namespace sandlot::cli {
namespace {

// SIGINT, SIGTERM and SIGHUP end the command in an orderly way.
constexpr int kFatalSignals[] = {SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE, SIGSEGV,
                                 SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ};

termios original;

void restore() { tcsetattr(STDIN_FILENO, TCSANOW, &original); }

void restoreAndDie(int number) {
  restore();
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

json::object terminalSize() {
  winsize size{};
  ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
  if (size.ws_col == 0 || size.ws_row == 0) size = {.ws_row = 24, .ws_col = 80};
  return {{"cols", size.ws_col}, {"rows", size.ws_row}};
}

Task<> terminalResized() {
  static auto* const signals = new boost::asio::signal_set(loopExecutor(), SIGWINCH);
  co_await signals->async_wait(boost::asio::use_awaitable);
}

RawMode::RawMode() {
  checked(tcgetattr(STDIN_FILENO, &original), "read the terminal's mode");
  for (const int number : kFatalSignals) std::signal(number, restoreAndDie);
  termios raw = original;
  cfmakeraw(&raw);
  checked(tcsetattr(STDIN_FILENO, TCSANOW, &raw), "set the terminal's mode");
}

RawMode::~RawMode() { restore(); }

}  // namespace sandlot::cli
