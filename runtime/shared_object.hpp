// A system library opened on first use, so that a generated library links none of them.
#pragma once

#include <dlfcn.h>

#include <initializer_list>
#include <string>

#include "error.hpp"

namespace tw::host {

class SharedObject {
 public:
  // A copy that the process has loaded already wins: the caller's pointers and streams are its.
  SharedObject(const char* what, const char* advice, std::initializer_list<std::string> names)
      : what_(what), advice_(advice) {
    for (const std::string& name : names) {
      if (!name.empty() && (handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_NOLOAD))) return;
    }
    // Any one of the attempts may have found a library that does not load.
    std::string errors;
    for (const std::string& name : names) {
      if (name.empty()) continue;
      if ((handle_ = dlopen(name.c_str(), RTLD_NOW))) return;
      const std::string error = dlerror();
      if (errors.empty() || error.rfind(name + ": cannot open", 0) != 0) {
        errors += (errors.empty() ? "" : "; ") + error;
      }
    }
    fail(TW_FAILED, "cannot open %s: %s; %s", what, errors.c_str(), advice);
  }

  // Converts to whichever function pointer it is assigned to.
  struct Symbol {
    void* address;
    template <class Function>
    operator Function*() const {
      return reinterpret_cast<Function*>(address);
    }
  };

  Symbol operator[](const char* name) const {
    void* address = dlsym(handle_, name);
    if (!address) fail(TW_FAILED, "%s is too old: it lacks %s; %s", what_, name, advice_);
    return {address};
  }

 private:
  const char* what_;
  const char* advice_;
  void* handle_ = nullptr;
};

}  // namespace tw::host
