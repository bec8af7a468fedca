#include "common/base/compression.h"

#include <zstd.h>

#include <memory>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"

namespace gpugate {

std::string Compress(std::string_view plain) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                                  ZSTD_freeCCtx);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string packed(ZSTD_compressBound(plain.size()), '\0');
  const size_t size =
      ZSTD_compress2(context.get(), packed.data(), packed.size(), plain.data(), plain.size());
  CHECK_EQ(ZSTD_isError(size), 0U) << ZSTD_getErrorName(size);  // Only for want of memory.
  packed.resize(size);
  return packed;
}

absl::Status Decompress(std::string_view bytes, google::protobuf::MessageLite& message) {
  constexpr size_t kMostBytes = size_t{64} << 20U;
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  // Its codes for errors are past the limit too.
  if (const size_t size = ZSTD_getFrameContentSize(bytes.data(), bytes.size());
      size <= kMostBytes) {
    std::string plain(size, '\0');
    if (ZSTD_decompressDCtx(context.get(), plain.data(), size, bytes.data(), bytes.size()) ==
            size &&
        message.ParseFromString(plain))
      return absl::OkStatus();
  }
  return absl::DataLossError(absl::StrCat("a ", message.GetTypeName(), " is damaged"));
}

}  // namespace gpugate
