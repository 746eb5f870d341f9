#include <malloc.h>

#include "cli/command_line.h"

namespace {

// By default the heap is given back after each chunk of a stream, and faulted in for the next.
void keepHeapBetweenChunks() {
  constexpr int kKept = 4 << 20;
  mallopt(M_MMAP_THRESHOLD, kKept);
  mallopt(M_TRIM_THRESHOLD, kKept);
}

}  // namespace

int main(int count, char** arguments) {
  keepHeapBetweenChunks();
  return sandlot::cli::runCommandLine({arguments + (count > 0 ? 1 : 0), arguments + count});
}
