# shellcheck shell=bash
# Installs the conda environments and builds in them. Sourced by the scripts; logs to standard error.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpugate

die() {
  echo "gpugate: $*" >&2
  exit 2
}

find_installer() {
  local candidate
  for candidate in micromamba "${MAMBA_EXE:-}" mamba conda "${CONDA_EXE:-}"; do
    type -P "$candidate" && return
  done
  die "building needs micromamba, mamba or conda on PATH; none of them needs root" \
    "(https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html)"
}

# Prints the folder of the environment that the file $1 describes, and installs it if need be.
# The folder is named after the file's hash, so that checkouts share it.
ensure_environment() {
  local spec=$1 prefix installer
  prefix=$cache/env-$(sha256sum <"$spec" | cut -c1-12)
  mkdir -p "$cache" || die "cannot create $cache; set XDG_CACHE_HOME to a writable folder"
  (
    flock 9
    [[ -e $prefix/.complete ]] && exit
    installer=$(find_installer) || exit
    echo "gpugate: installing ${spec#"$repo"/} into $prefix (once; a few minutes)"
    rm -rf "$prefix"
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
      "$installer" env create --quiet --prefix "$prefix" --file "$spec" </dev/null ||
      die "$installer could not install $spec"
    touch "$prefix/.complete"
  ) 9>"$prefix.lock" >&2 || exit 2
  echo "$prefix"
}

# Runs a command with the build environment's tools. The environment is never activated in the
# caller: its CUDA libraries would become the stack under test.
in_build_environment() {
  local prefix
  prefix=$(ensure_environment "$repo/environment.yml") || exit
  env -u LD_LIBRARY_PATH -u CFLAGS -u CXXFLAGS -u CPPFLAGS -u LDFLAGS -u CUDAFLAGS \
    -u NVCC_PREPEND_FLAGS -u CMAKE_PREFIX_PATH -u CUDA_PATH -u CUDA_HOME \
    PATH="$prefix/bin:$PATH" GPUGATE_ENVIRONMENT="$prefix" \
    CCACHE_DIR="${CCACHE_DIR:-$cache/ccache}" CCACHE_BASEDIR="$repo" \
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime "$@"
}

# Builds the given targets, or all of them, in build/.
build() {
  local prefix
  prefix=$(ensure_environment "$repo/environment.yml") || exit
  mkdir -p "$repo/build" || die "cannot create $repo/build"
  (
    flock 9
    cd "$repo" || exit
    if ! grep -qsF "$prefix" build/CMakeCache.txt || [[ ! -e build/build.ninja ]]; then
      in_build_environment cmake --preset conda --fresh || exit
    fi
    in_build_environment cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
      --target "${@:-all}"
  ) 9>"$repo/build/.lock" >&2 || die "the build failed; the compiler's message is above"
}
