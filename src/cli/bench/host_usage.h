#pragma once

#include <sys/types.h>

// What one process costs the host.
namespace sandlot::cli {

double residentMib(pid_t pid);
// A page that several processes share counts once among them all.
double proportionalMib(pid_t pid);

// These two are of all its threads, since its start.
double cpuMilliseconds(pid_t pid);
double wakeUps(pid_t pid);

}  // namespace sandlot::cli
