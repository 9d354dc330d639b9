// Memory that starts on a cache line. Not for the kernels' own files (see cpu/vector.h).
#pragma once

#include <cstdint>
#include <memory>
#include <new>

namespace mner {

// Grows on demand and never shrinks, so a buffer that is reused soon stops allocating.
template <typename T>
class Buffer {
 public:
  // Makes room for `count` elements. Their values are not set, and earlier ones may be lost.
  T* reserve(int64_t count) {
    if (count > capacity_) {
      data_.reset(static_cast<T*>(::operator new(count * sizeof(T), kCacheLine)));
      capacity_ = count;
    }
    return data();
  }

  T* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t kCacheLine{64};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, kCacheLine); }
  };

  std::unique_ptr<T, Free> data_;
  int64_t capacity_ = 0;
};

}  // namespace mner
