# shellcheck shell=bash
# Sets up the Bash kernel's shell. See piped_kernel.py for the arguments and the replies.

# shellcheck disable=SC2034 # Each cell's command line uses it.
__sandlot_replies=$2 __sandlot_errors=$3 __sandlot_running=
set --
set +o histexpand +o history +o monitor
shopt -u checkwinsize
unset HISTFILE

__sandlot_begin() {
  __sandlot_running=yes
  builtin echo '{"started": true}' >&"$__sandlot_replies"
}

__sandlot_end() {
  local status=$?
  # It would end the shell, and the context's state with it, in a later cell that never asked.
  set +o errexit
  [[ $__sandlot_running ]] || return 0
  __sandlot_running=
  builtin echo "{\"done\": true, \"exit\": $status}" >&"$__sandlot_replies"
}

# A cell's own PROMPT_COMMAND=... sets element 0, and so leaves this one alone.
PROMPT_COMMAND=([1]=__sandlot_end)
# Startup files take a prompt for a sign that a person is there.
unset PS1
