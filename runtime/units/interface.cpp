// The C interface and selection. planning.cpp says why files are grouped.
#include "added.cpp"
#include "api.cpp"
#include "error.cpp"
#include "selection.cpp"
#include "sequence.cpp"
#include "sources.cpp"
#include "tuning.cpp"
