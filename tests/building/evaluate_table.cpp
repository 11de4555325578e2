// For each `m n` on standard input, prints every instance's cost and refusal.
#include <cstdio>

#include "ops.hpp"

const tw_library* tw::host::library() { return nullptr; }

int main() {
  using namespace tw::host;
  GemmFacts facts{};
  while (std::scanf("%ld %ld", &facts.m, &facts.n) == 2) {
    for (int number = 0; number < kTable.instance_count; ++number) {
      const Kernel& kernel = kTable.kernels[number];
      const Requirement* refusal = refusal_of(kernel, &facts);
      std::printf("%s\t%ld\t%ld\t%.17g\t%s\n", id_of(kernel), facts.m, facts.n,
                  schedule_of<GemmSchedule>(kernel, &facts).cost, refusal ? refusal->why : "");
    }
  }
}
