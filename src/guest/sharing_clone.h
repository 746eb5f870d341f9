#pragma once

#include <sys/types.h>

#include <span>

#include "base/fd.h"

// A child that uses the agent's memory until it reaches its program, so that no page is copied or
// protected for it. Unlike with vfork the agent goes on, so a starved child cannot stop the loop.
// It is written for x86-64.
namespace sandlot::guest {

// The child shares even errno, so it may call nothing of the C library: only this. A failure is
// the negated error number.
long rawSyscall(long number, long first = 0, long second = 0, long third = 0, long fourth = 0);

// Runs `entry`, which must not return, in a new process in that cgroup. The stack and all that it
// reads must last until it has reached its program or been reaped. Returns as rawSyscall() does.
long cloneSharingMemory(const Fd& cgroup, std::span<char> stack, void (*entry)(const void*),
                        const void* argument);

}  // namespace sandlot::guest
