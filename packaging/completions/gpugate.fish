# The program lists its own commands, flags and choices. Where it has none, fish offers files.
function __gpugate_candidates
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] __complete $words[2..] "$current" 2>/dev/null | string match -r '.+'
end
complete -c gpugate -n '__gpugate_candidates >/dev/null' -f -a '(__gpugate_candidates)'
