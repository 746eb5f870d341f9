#include "base/fd.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "base/error.h"

namespace sandlot {
namespace {

TEST(Fd, AWriteToTheMemoryOfAProcessThatHasEndedFails) {
  const pid_t child = checked(fork(), "fork");
  if (child == 0) _exit(pause());
  const Fd memory(open(("/proc/" + std::to_string(child) + "/mem").c_str(), O_RDWR | O_CLOEXEC));
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  ASSERT_TRUE(memory);
  EXPECT_THROW(memory.writeAt(4096, "bytes"), Error);
  EXPECT_THROW(memory.write("bytes"), Error);
}

}  // namespace
}  // namespace sandlot
