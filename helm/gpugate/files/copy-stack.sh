#!/bin/sh
# Copies this image's CUDA libraries into one folder, for the agent to offer as a stack.
# Usage: copy-stack.sh DESTINATION [FOLDER...]
# It runs in other people's images, so it keeps to a POSIX shell and coreutils.
set -eu
root=${IMAGE_ROOT:-} # For an image that is unpacked, rather than running.
destination=$1
shift

for folder; do
  [ -d "$folder" ] || { echo "copy-stack: the image has no folder $folder" >&2 && exit 1; }
done

# In the order in which an application would find them. A wheel's come before the system's, since
# Python loads those by their paths.
list_folders() {
  [ $# = 0 ] || printf '%s\n' "$@"
  for prefix in "${VIRTUAL_ENV:-/opt/venv}" "${CONDA_PREFIX:-/opt/conda}" /usr/local /usr; do
    for packages in "$root$prefix"/lib*/python3*/*-packages; do
      printf '%s\n' "$packages"/nvidia/*/lib "$packages"/cutensor/lib "$packages"/cusparselt/lib
    done
  done
  {
    printf '%s\n' "${LD_LIBRARY_PATH:-}" | tr : '\n'
    cat "$root"/etc/ld.so.conf.d/*.conf 2>/dev/null || true
    printf '%s\n' "${CONDA_PREFIX:-/opt/conda}/lib" /usr/local/cuda/lib64 \
      "/usr/lib/$(uname -m)-linux-gnu" /usr/lib64
  } | while IFS= read -r folder; do
    case $folder in */stubs | */stubs/) ;; /*) printf '%s\n' "$root$folder" ;; esac
  done
}

# Under its real name, which tells its version, and linked from the name that loads it.
copy_library() {
  real=$(readlink -f "$1")
  cp "$real" "$destination/${real##*/}"
  [ "${real##*/}" = "${1##*/}" ] || ln -s "${real##*/}" "$destination/${1##*/}"
  echo "$real"
}

# A pod's volume outlives a reboot, after which this runs again.
rm -rf "$destination"
mkdir -p "$destination"
list_folders "$@" | while IFS= read -r folder; do
  # Never libcuda or NVML: those are the node's, and under test.
  for stem in cudart cublas cudnn nccl cufft nvrtc nvJitLink cutensor cusparseLt; do
    # A library's parts, such as cuBLAS and cuBLASLt, must come from one build.
    for taken in "$destination/lib$stem".so.*; do
      [ ! -e "$taken" ] || continue 2
    done
    for library in "$folder/lib$stem"*.so.*; do
      if [ -f "$library" ] && [ ! -e "$destination/${library##*/}" ]; then
        copy_library "$library"
      fi
    done
  done
done

for library in "$destination"/*; do
  [ ! -e "$library" ] || exit 0
done
echo "copy-stack: the image has no CUDA library in the usual places; name their folders in paths" >&2
exit 1
