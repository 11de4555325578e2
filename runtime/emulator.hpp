// Runs a launch on the calling thread, with a fiber for each lane.
#pragma once

#include "backend.hpp"
#include "tilewright/emu/host.hpp"

namespace tw::host {

const emu::Host& emulator_services();
void emulate(const Launch& launch);

// tw_library::set_interrupt says when it is asked.
void set_interrupt(tw_interrupt should_stop);

}  // namespace tw::host
