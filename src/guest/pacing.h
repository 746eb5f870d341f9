#pragma once

// The agent normally takes the CPU as soon as it has work. With a program that writes without a
// pause, that is two switches for each of its writes, and they cost more than the bytes do.
namespace sandlot::guest {

// For a short while, the loop waits until the writer has filled its pipe or used up its time.
void letWritersRun();
// Ends that at once. Call it before making a process or thread, which would inherit the setting.
void takePrecedence();

}  // namespace sandlot::guest
