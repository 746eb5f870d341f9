#pragma once

#include "cli/bench/case.h"

namespace sandlot::cli {

// Beside the same on a bare VM.
BenchCase benchCreate;
BenchCase benchBurst;
BenchCase benchExec;
BenchCase benchStream;
BenchCase benchMemory;
BenchCase benchMemoryOfFew;

// A create from a warm pool, beside one from the base snapshot and beside the command alone.
BenchCase benchPooled;
// A create on a server with many sandboxes, beside one on a server with none.
BenchCase benchLoaded;

// After a sandbox has changed 16 MiB of its memory.
BenchCase benchFork;
BenchCase benchWake;
BenchCase benchSnapshotPause;
BenchCase benchSnapshotSize;
// After it has written 1 GiB to its disk.
BenchCase benchForkWithDisk;

// What a server costs with nothing to do, and with many output streams open.
BenchCase benchIdle;
BenchCase benchOpenStreams;

// The same calls of E2B's protocol, answered by Sandlot and by E2B's own agent in the same VM.
BenchCase benchEnvd;
// The first cell of a new code-interpreter-v1 sandbox, against a Jupyter kernel started there cold.
BenchCase benchInterpreter;
// A guest's download through egress, beside the same bytes sent over the link to one of its ports.
BenchCase benchDownload;
// A template's build with nothing changed, beside its first build.
BenchCase benchRebuild;
// What a create and a page of the list cost a gateway, in a large fleet against a small one.
BenchCase benchFleet;

}  // namespace sandlot::cli
