# shellcheck shell=bash
# The programs list their own commands, flags and choices. Where they have none, bash offers files.
_gpugate() {
  local words=("${COMP_WORDS[@]:1:COMP_CWORD}") current=${COMP_WORDS[COMP_CWORD]} word asked=()
  # Bash splits --format=json at the =.
  [[ $current == = ]] && words+=("")
  for word in "${words[@]}"; do
    [[ $word == = ]] || asked+=("$word")
  done
  mapfile -t COMPREPLY < <("$1" __complete "${asked[@]}" 2>/dev/null)
}
complete -o default -F _gpugate gpugate gpugate-agent gpugate-coordinator
