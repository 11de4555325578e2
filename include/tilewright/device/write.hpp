// How results reach global memory: by plain store or by atomic add.
#ifndef TILEWRIGHT_DEVICE_WRITE_HPP
#define TILEWRIGHT_DEVICE_WRITE_HPP

#include "tilewright/device/convert.hpp"

namespace tw {

enum class Write { store, atomic };

// Uses the widest instruction that the target has, and compare-and-swap where it has none.
template <class T, int N>
TW_DEVICE void atomic_add(T* address, Array<T, N> values) {
  if constexpr (kNativeAtomic<T, N>) {
    native_atomic_add(address, values);
  } else if constexpr (N > 1 && sizeof(values) > 4) {
    const auto halves = bit_cast<Array<Array<T, N / 2>, 2>>(values);
    atomic_add(address, halves[0]);
    atomic_add(address + N / 2, halves[1]);
  } else {
    using Word = Choose<sizeof(values) == 8, u64, Bits<sizeof(values)>>;
    Word* word = reinterpret_cast<Word*>(address);
    Word seen = 0;  // a guess; a failed swap corrects it
    Array<T, N> sums;
    do {
      sums = bit_cast<Array<T, N>>(seen);
      TW_UNROLL
      for (int i = 0; i < N; ++i) {
        // Integers wrap, as in the hardware's adds: saturated sums would depend on their order.
        if constexpr (kInteger<T>) {
          sums[i] = static_cast<T>(widen(sums[i]) + widen(values[i]));
        } else {
          sums[i] = narrow<T>(widen(sums[i]) + widen(values[i]));
        }
      }
    } while (!compare_and_swap(word, seen, bit_cast<Word>(sums)));
  }
}

// The set of partial sums that a split writes to.
template <Write How, class Args>
TW_DEVICE u32 partial_set(const Args& args, u32 split) {
  return How == Write::store || args.separate_splits ? split : 0;
}

template <Write How, class T, int N>
TW_DEVICE void write(T* address, Array<T, N> values) {
  address = in_global<sizeof(values)>(address);
  if constexpr (How == Write::atomic) {
    atomic_add(address, values);
  } else {
    store_global(address, values);
  }
}

}  // namespace tw

#endif
