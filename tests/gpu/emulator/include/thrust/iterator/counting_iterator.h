#pragma once

namespace thrust {

template <class T>
struct counting_iterator {
  T operator[](T i) const { return first + i; }

  T first;
};

}  // namespace thrust
