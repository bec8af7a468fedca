#ifndef GPUGATE_COMMON_BASE_FREE_MEMORY_H_
#define GPUGATE_COMMON_BASE_FREE_MEMORY_H_

#include <malloc.h>

namespace gpugate {

// glibc otherwise keeps what a thread has freed for that thread alone, so each one that has run a
// large gate would hold that much.
inline void ReturnFreeMemory() { malloc_trim(0); }

}  // namespace gpugate

#endif  // GPUGATE_COMMON_BASE_FREE_MEMORY_H_
