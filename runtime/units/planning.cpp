// Files are compiled in three units, since parsing the standard headers is most of their cost.
// The generated planners.cpp adds the ops' own planners to this one.
#include "epilogue.cpp"
#include "generic_planner.cpp"
#include "planner.cpp"
#include "tensor.cpp"
