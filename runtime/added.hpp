// Kernels that were compiled at run time. Their numbers follow those of the table's instances.
#pragma once

#include "table.hpp"

namespace tw::host {

int32_t add_kernel(const tw_code& code);

// Null if no added kernel has this number.
const AddedKernel* find_added(int32_t number);

// Of an op that the library was built without.
const Declaration* find_added_declaration(uint64_t key);
const EpilogueDeclaration* find_added_epilogue(uint64_t key);

}  // namespace tw::host
