# The .zshenv of a session's zsh. It hands over to the user's own files, and marks prompts and commands.

if (( ${+PERSIST_SAVED} )); then ZDOTDIR=$PERSIST_SAVED; else builtin unset ZDOTDIR; fi
builtin typeset -g __persist_token=@@TOKEN@@ __persist_folder=@@FOLDER@@ __persist_daemon=@@DAEMON@@
builtin typeset -g __persist_after=${PERSIST_SHELL_AFTER-} __persist_begun=
builtin typeset -ga __persist_terminal __persist_commands __persist_stand_ins precmd_functions preexec_functions
builtin typeset -gA __persist_given
if (( ${+PERSIST_NO_RC} )); then builtin unsetopt rcs; fi
builtin unset PERSIST_HOOKS PERSIST_SAVED PERSIST_NO_RC PERSIST_SHELL_AFTER

# Functions that are defined under an emulation keep it, so none of the user's options reaches them.
builtin emulate -R zsh +o xtrace +o verbose -c 'builtin source $__persist_folder/functions.zsh'
__persist_read_terminal terminal.first
precmd_functions+=(__persist_prompt)
# A scheduled command runs just after the first prompt's hooks.
builtin sched +0 '{ __persist_mend } 2>/dev/null'

if [[ -o rcs && -r ${ZDOTDIR:-$HOME}/.zshenv ]]; then builtin source "${ZDOTDIR:-$HOME}/.zshenv"; fi
