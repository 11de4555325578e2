// Compiles only while every released struct has its fields where they were.
#include <cstddef>
#include <type_traits>

#define FIELD(Struct, name, offset, ...)           \
  static_assert(offsetof(Struct, name) == offset); \
  static_assert(std::is_same_v<decltype(Struct::name), __VA_ARGS__>)

namespace tw {}
using namespace tw;

#include "data/layouts.inc"
