#include "guest/sharing_clone.h"

#include <linux/sched.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstdint>

namespace sandlot::guest {

long rawSyscall(long number, long first, long second, long third, long fourth) {
  asm volatile("mov %4, %%r10; syscall"
               : "+a"(number)
               : "D"(first), "S"(second), "d"(third), "r"(fourth)
               : "rcx", "r10", "r11", "memory");
  return number;
}

long cloneSharingMemory(const Fd& cgroup, std::span<char> stack, void (*entry)(const void*),
                        const void* argument) {
  const clone_args arguments{.flags = CLONE_VM | CLONE_INTO_CGROUP,
                             .exit_signal = SIGCHLD,
                             .stack = reinterpret_cast<uintptr_t>(stack.data()),
                             .stack_size = stack.size(),
                             .cgroup = static_cast<uint64_t>(cgroup.get())};
  long result = SYS_clone3;
  // The child begins on its empty stack, where compiled code would look for this frame.
  asm volatile(R"(
      syscall
      test %%rax, %%rax
      jnz 1f
      and $-16, %%rsp
      mov %%rdx, %%rdi
      call *%%rbx
      ud2
    1:)"
               : "+a"(result)
               : "D"(&arguments), "S"(sizeof arguments), "b"(entry), "d"(argument)
               : "rcx", "r11", "cc", "memory");
  return result;
}

}  // namespace sandlot::guest
