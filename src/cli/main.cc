#include "cli/command_line.h"

int main(int count, char** arguments) {
  return sandlot::cli::runCommandLine({arguments + (count > 0 ? 1 : 0), arguments + count});
}
