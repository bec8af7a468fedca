// Hopper's tensor cores, which four warps drive together and which work while those go on.

#ifndef GPUGATE_KERNELS_COMPILED_HOPPER_WARPGROUP_H_
#define GPUGATE_KERNELS_COMPILED_HOPPER_WARPGROUP_H_

#include "kernels/compiled/hopper_copies.h"

// An instruction must name each of its registers.
#define GPUGATE_FIRST_64                                                                       \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, " \
  "%20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, " \
  "%38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, " \
  "%56, %57, %58, %59, %60, %61, %62, %63"
#define GPUGATE_SECOND_64                                                                      \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, " \
  "%82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, " \
  "%100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, " \
  "%115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define GPUGATE_4_SUMS(s, i) \
  "+f"((s)[i].values[0]), "+f"((s)[i].values[1]), "+f"((s)[i].values[2]), "+f"((s)[i].values[3])
#define GPUGATE_16_SUMS(s, i)                                                   \
  GPUGATE_4_SUMS(s, i), GPUGATE_4_SUMS(s, (i) + 1), GPUGATE_4_SUMS(s, (i) + 2), \
      GPUGATE_4_SUMS(s, (i) + 3)
#define GPUGATE_64_SUMS(s, i)                                                      \
  GPUGATE_16_SUMS(s, i), GPUGATE_16_SUMS(s, (i) + 4), GPUGATE_16_SUMS(s, (i) + 8), \
      GPUGATE_16_SUMS(s, (i) + 12)

namespace gpugate {

// The same in every lane, which the compiler must know to keep addresses in uniform registers.
__device__ inline unsigned Warpgroup() { return __shfl_sync(~0U, threadIdx.x / 128, 0); }

// The warpgroup that loads hands most of its registers to the two that multiply.
__device__ inline void GiveRegisters() { asm volatile("setmaxnreg.dec.sync.aligned.u32 40;"); }
__device__ inline void TakeRegisters() { asm volatile("setmaxnreg.inc.sync.aligned.u32 232;"); }

// How the tensor cores find a factor that starts at `address`, in boxes that lie side by side.
__device__ inline Bits64 Describe(unsigned address) {
  constexpr Bits64 kSwizzle = Bits64{1} << 62U;
  constexpr Bits64 kToNextEightRows = Bits64{8 * kRowBytes / 16} << 32U;
  constexpr Bits64 kToNextBox = Bits64{kBoxBytes / 16} << 16U;
  return kSwizzle | kToNextEightRows | kToNextBox | (address % (1U << 18U) / 16);
}

// Keeps the compiler from moving a use of the sums across the instructions beside this.
template <int kCount>
__device__ void Pin(Sums (&sums)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : GPUGATE_4_SUMS(sums, i)::"memory");
}

template <int kCount>
__device__ void BeginProducts(Sums (&sums)[kCount]) {
  Pin(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void EndProducts() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Until all are done but for the last `kPending` batches.
template <int kPending>
__device__ void AwaitProducts() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

// These two multiply 64 rows by 256 or 128 rows, over 16 columns of each.
__device__ inline void StartProduct(Bits64 left, Bits64 right, bool adds, Sums (&sums)[32]) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.b32 adds, %130, 0; "
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {" GPUGATE_FIRST_64
      ", " GPUGATE_SECOND_64 "}, %128, %129, adds, 1, 1, 0, 0; }"
      : GPUGATE_64_SUMS(sums, 0), GPUGATE_64_SUMS(sums, 16)
      : "l"(left), "l"(right), "r"(adds ? 1 : 0));
}

__device__ inline void StartProduct(Bits64 left, Bits64 right, bool adds, Sums (&sums)[16]) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.b32 adds, %66, 0; "
      "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" GPUGATE_FIRST_64
      "}, %64, %65, adds, 1, 1, 0, 0; }"
      : GPUGATE_64_SUMS(sums, 0)
      : "l"(left), "l"(right), "r"(adds ? 1 : 0));
}

// Adds the product of a left factor in registers, and a right one of 16 rows and 128 columns.
__device__ inline void StartProduct(const Fragment& left, Bits64 right, Sums (&sums)[16]) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {" GPUGATE_FIRST_64
               "}, {%64, %65, %66, %67}, %68, 1, 1, 1, 1;"
               : GPUGATE_64_SUMS(sums, 0)
               : "r"(left.pairs[0]), "r"(left.pairs[1]), "r"(left.pairs[2]), "r"(left.pairs[3]),
                 "l"(right));
}

}  // namespace gpugate

#endif  // GPUGATE_KERNELS_COMPILED_HOPPER_WARPGROUP_H_
