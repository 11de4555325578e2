// The devices, and the code that is loaded on them. planning.cpp says why files are grouped.
#include "cuda_backend.cpp"
#include "emulator.cpp"
#include "emulator_backend.cpp"
#include "fiber.cpp"
#include "hip_backend.cpp"
#include "pack.cpp"
#include "queue.cpp"
