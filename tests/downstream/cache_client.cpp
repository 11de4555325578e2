// cache_client get KEY CODE [hold] | key COMPILER | sha256 TEXT... | host
#include <iostream>

#include "tilewright/rtc.hpp"

int main(int count, char** words) {
  const std::string command = words[1];
  if (command == "sha256") {
    for (int i = 2; i < count; ++i) std::cout << tw::rtc::sha256(words[i]) << "\n";
  } else if (command == "host") {
    std::cout << tw::rtc::HostCompiler().version();
  } else if (command == "key") {
    std::cout << tw::rtc::cache_key({"", {}, {}, "gfx942", TW_HIP}, words[2]) << "\n";
  } else {
    std::cout << tw::rtc::Cache().get(words[2], [&] {
      std::cout << "making" << std::endl;
      if (count > 4) std::cin.get();
      return std::string(words[3]);
    }) << "\n";
  }
}
