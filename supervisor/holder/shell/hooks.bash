# Start-up file of a session's bash. It reads what bash would have read, then marks prompts and commands.
# bash comes here through --posix and $ENV, the one way in that also works for a login shell.
#
# Every simple command runs the user's DEBUG trap, but an expansion, a redirection or a subshell does not. So each hook
# is a group whose redirection may fail. Where there may be a trap, a subshell does the hook's work and makes it fail.
# The state is all in arrays, which `set -a` cannot export.
# shellcheck shell=bash disable=SC1090,SC1091,SC2016,SC2034

builtin set +o posix
builtin shopt -u inherit_errexit 2>/dev/null
if [[ -n ${PERSIST_SAVED+set} ]]; then ENV=$PERSIST_SAVED; else builtin unset ENV; fi
if [[ ${HISTFILE-} == ~/.sh_history ]]; then HISTFILE=~/.bash_history; fi
__persist_token=(@@TOKEN@@) __persist_folder=(@@FOLDER@@) __persist_daemon=(@@DAEMON@@)
__persist_after=("${PERSIST_SHELL_AFTER-}") __persist_files=()

if [[ -n ${PERSIST_NO_RC-} ]]; then
    :
elif builtin shopt -q login_shell; then
    __persist_files=(/etc/profile ~/.profile)
    for __persist_file in ~/.bash_login ~/.bash_profile; do
        if [[ -r $__persist_file ]]; then __persist_files[1]=$__persist_file; fi
    done
else
    # The system's file is chosen when bash is built. Fedora has an /etc/bashrc too, which only ~/.bashrc reads.
    __persist_files=('' "${PERSIST_RC:-$HOME/.bashrc}")
    for __persist_file in /etc/bash/bashrc /etc/bash.bashrc; do
        if [[ -r $__persist_file ]]; then __persist_files[0]=$__persist_file; fi
    done
    if [[ -e /etc/NIXOS || $BASH == /nix/* || $BASH == */.nix-profile/* ]]; then __persist_files[0]=/etc/bashrc; fi
fi
builtin unset PERSIST_HOOKS PERSIST_SAVED PERSIST_RC PERSIST_NO_RC PERSIST_SHELL_AFTER __persist_file

# --- Marks

__persist_mark() {
    builtin printf '\e]6973;%s;%s;%s\a' "${__persist_token[0]}" "$1" "${2-}"
}

__persist_mark_line() {
    local line=${2:0:1500}
    line=${line//\\/\\\\}
    line=${line//$'\n'/\\n}
    __persist_mark "$1" "${line//[[:cntrl:]]/ }"
}

# Percent-encoded byte by byte, hence the locale.
__persist_mark_directory() {
    local LC_ALL=C || return 0
    local rest=${PWD-} encoded='' plain byte
    while plain=${rest%%[!A-Za-z0-9/._-]*}; [[ $plain != "$rest" ]]; do
        builtin printf -v byte %d "'${rest:${#plain}:1}"
        builtin printf -v encoded '%s%s%%%02X' "$encoded" "$plain" "$((byte & 255))"
        rest=${rest:${#plain}+1}
    done
    __persist_mark directory "$encoded$rest"
}

# Tells the holder what is exported. No caller may have a local variable, which could hide one of the user's.
__persist_report() {
    [[ -p ${__persist_folder[0]}/exports.pipe ]] || return 0
    {
        builtin printf '\0%s\0' "$1"
        builtin declare -px
        builtin printf '\0PWD=%s\0end\0' "${PWD-}"
    } 1<>"${__persist_folder[0]}/exports.pipe"
}

# --- The attached terminal

builtin declare -A __persist_given __persist_none
__persist_given=() __persist_none=() __persist_terminal=()

__persist_is_stale() {
    local serial
    IFS='' TMOUT='' builtin read -r -d '' serial <"${__persist_folder[0]}/terminal.now" &&
        [[ $serial != "${__persist_terminal[0]-}" ]]
}

# The file has a serial, the editor's scripts, commands and nonce, and then the variables.
__persist_read_terminal() {
    local entry
    builtin mapfile -t -d '' __persist_terminal <"${__persist_folder[0]}/$1"
    __persist_given=()
    for entry in "${__persist_terminal[@]:4}"; do __persist_given[${entry%%=*}]="=${entry#*=}"; done
}

# A variable that the user has given another value keeps it. TERM does not, since no other value can be right.
__persist_follow() {
    local name commands=${__persist_terminal[2]-} path=:$PATH:
    local -A old=()
    for name in "${!__persist_given[@]}"; do old[$name]=${__persist_given[$name]}; done
    __persist_read_terminal terminal.now
    # TERMINFO comes first, since readline reads its keys from there when TERM is set.
    for name in TERMINFO "${!old[@]}" "${!__persist_given[@]}"; do
        if [[ ${old[$name]-} == "${__persist_given[$name]-}" ]]; then continue; fi
        if [[ $name != TERM && -n ${!name+set} && "=${!name}" != "${old[$name]-}" ]]; then continue; fi
        if [[ -n ${__persist_given[$name]-} ]]; then
            builtin export "$name${__persist_given[$name]}" || :
        else
            builtin unset "$name" || :
        fi
    done
    if [[ -n $commands && -z ${__persist_terminal[2]-} ]]; then
        path=${path//":$commands:"/:} && PATH=${path:1:-1}
    fi
    __persist_welcome_editor
}

__persist_welcome_editor() {
    local commands=${__persist_terminal[2]-} script=${__persist_terminal[1]-}/shellIntegration-bash.sh
    if [[ -n $commands && :$PATH: != *:"$commands":* ]]; then PATH=$commands:$PATH; fi
    if [[ -r $script && -z ${VSCODE_SHELL_INTEGRATION-} ]]; then __persist_editor_due=("$script"); fi
}

__persist_before_editor() {
    VSCODE_NONCE=${__persist_terminal[3]} VSCODE_STABLE=1 VSCODE_SHELL_ENV_REPORTING=PATH,VIRTUAL_ENV,HOME,SHELL,PWD
    __persist_unwrap
    # The script moves the user's prompt commands into a function of its own, where no trap sees this one.
    if [[ -n ${PROMPT_COMMAND[0]-} && -z ${bash_preexec_imported-} ]]; then
        PROMPT_COMMAND[0]=$'__persist_printed && :\n'${PROMPT_COMMAND[0]}
    fi
}

__persist_after_editor() {
    __persist_editor_due=() __persist_mode=(1)
    if [[ -n ${READLINE_POINT+set} ]]; then
        # The prompt that is showing was made without the editor's marks.
        __persist_rearm && :
        if [[ -z ${__vsc_first_prompt-} ]] && builtin declare -F __vsc_precmd; then __vsc_precmd; fi
        builtin printf '\e]633;A\a\e]633;B\a' >/dev/tty
    elif [[ -n ${__persist_begun[0]-} ]]; then
        __persist_rearm && :
    fi
}

# At the top level and through eval, since the script declares variables and must see the user's trap.
__persist_load_editor=('{ __persist_before_editor; builtin eval "$(<"${__persist_editor_due[0]}")" >/dev/tty; '\
'__persist_after_editor; } <"${__persist_editor_due[0]-}"')

# --- The hooks

# The mode is 0 if there is no DEBUG trap, 1 if there is one, 2 if a hook must run in spite of it, and 3 if not known.
__persist_mode=(3) __persist_untrapped=(0) __persist_gate=(/dev/null '' /dev/null) __persist_next=(0)

__persist_make_hook() {
    local verdict='${__persist_untrapped[__persist_mode[0]]-0$({ __persist_aside '$2'; } 3>&1 >/dev/null)}'
    local gate='${__persist_gate[__persist_next[0]=${HISTCMD:-0},__persist_mode[0]='$verdict']-}'
    builtin printf -v "$1" '{ { __persist_run %s "$_"; } <"%s" && ! %s; } >/dev/null 2>&1' "$2" "$gate" "${__persist_load_editor[0]}"
}
__persist_hooks=()
__persist_make_hook '__persist_hooks[0]' prompt
__persist_make_hook '__persist_hooks[1]' ready
__persist_make_hook '__persist_hooks[2]' command

# Expanding this puts the hook back, after a start-up file that is read again has replaced the whole array.
__persist_heal=('${__persist_none[x${PROMPT_COMMAND[6973]:=${__persist_hooks[0]}}]-}')
if ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] < 501)); then __persist_heal=(''); fi
# With promptvars off nothing is expanded, so the second can mark only that a command begins.
__persist_ps0=(
    '$({ __persist_started; } 3>&1 >/dev/null 2>&1)${__persist_none[x$((__persist_mode[0]=$?))]-}'"${__persist_heal[0]}"
    "\\e]6973;${__persist_token[0]};guess;\\a"
)
# This goes round the user's first prompt command. That may show PIPESTATUS, of which a function can put back only one.
__persist_wrapper=(
    '{ case ${__persist_untrapped[${#PIPESTATUS[@]}>1||PIPESTATUS[0]!=$?]-$(__persist_printed)} in '\
'0) __persist_printed "$_" && builtin : "$_" ;& *) {'$'\n'
    $'\n} 2>&97 97>&-; esac; } 97>&2 2>/dev/null'
)

# Only in a subshell. `trap` fails if it has something to print and nowhere to print it.
__persist_is_trapped() {
    ! builtin trap -p DEBUG >&-
}

# In a subshell: does a hook's work if there is a trap and no need to change the shell, and prints the mode.
__persist_aside() {
    __persist_status=("$?")
    if ! __persist_is_trapped; then
        builtin printf 0 >&3
    elif __persist_is_stale || { [[ $1 == prompt ]] && __persist_needs_mending; }; then
        builtin printf 2 >&3
    else
        __persist_tell "$1"
        builtin printf 1 >&3
    fi
    builtin exit "${__persist_status[0]}"
}

__persist_run() {
    __persist_status=("$?") __persist_begun=(1)
    if __persist_is_stale; then
        __persist_report user
        __persist_follow
        __persist_report other
    fi
    if [[ $1 == prompt ]]; then __persist_mend; fi
    __persist_tell "$1"
    if [[ -z ${__persist_editor_due[0]-} && ${__persist_mode[0]} == 2 ]]; then __persist_rearm; fi
}

__persist_tell() {
    if [[ $1 == prompt ]]; then
        __persist_report user
        __persist_mark prompt "${__persist_status[0]}"
    elif [[ ${READLINE_LINE-} == *$'\x1e'* ]]; then
        __persist_mark_line 'editor;quoted' "$READLINE_LINE"
    else
        __persist_mark_line "editor;$1" "${READLINE_LINE-}"
    fi >/dev/tty
}

# The trap has taken our command for the user's, and only their prompt commands can arm it again.
__persist_rearm() {
    local __persist_each __persist_all=''
    for __persist_each in "${PROMPT_COMMAND[@]}"; do
        if [[ $__persist_each != "${__persist_hooks[0]}" ]]; then
            __persist_all+=$'__persist_return "${__persist_status[0]}" && :\n'$__persist_each$'\n'
        fi
    done
    builtin eval "$__persist_all"
}

__persist_return() {
    return "$1"
}

# In a subshell: marks the newest history entry, which is not this command if the user's settings left this one out.
# It exits with the mode.
__persist_started() {
    local entry line kind=guess
    entry=$(HISTTIMEFORMAT='' builtin history 1)
    line=${entry#*[0-9][ *] }
    if [[ " $entry" == *" ${__persist_next[0]}  $line" && -n ${__persist_heal[0]} ]]; then kind=start; fi
    __persist_mark_directory >&3
    __persist_mark_line "$kind" "$line" >&3
    if [[ " $line " =~ [^[:alnum:]_/-](trap|source|eval|\.)[[:space:]]|PROMPT_COMMAND|PS[02] ]]; then builtin exit 3; fi
    if __persist_is_trapped; then builtin exit 1; fi
    builtin exit 0
}

# Runs before the user's own prompt commands, so that what they print is not taken for output.
__persist_printed() {
    __persist_status=("$?")
    { __persist_mark printed >/dev/tty; } 2>/dev/null
    return "${__persist_status[0]}"
}

# Not where a trap would see it, which may also compare its command with PROMPT_COMMAND.
__persist_wrap() {
    if [[ ${__persist_mode[0]} == 0 && ${PROMPT_COMMAND[0]-} == [!#$' \t\n']* && ${PROMPT_COMMAND[0]} != *__persist_* ]]; then
        PROMPT_COMMAND[0]=${__persist_wrapper[0]}${PROMPT_COMMAND[0]}${__persist_wrapper[1]}
    fi
}

__persist_unwrap() {
    if [[ ${PROMPT_COMMAND[0]-} == *"${__persist_wrapper[0]}"* ]]; then
        PROMPT_COMMAND[0]=${PROMPT_COMMAND[0]/"${__persist_wrapper[0]}"}
        PROMPT_COMMAND[0]=${PROMPT_COMMAND[0]/"${__persist_wrapper[1]}"}
    fi
}

__persist_needs_mending() {
    local form=1
    if builtin shopt -q promptvars; then form=0; fi
    [[ ${PS0-} != *"${__persist_ps0[form]}"* || ${PROMPT_COMMAND[0]-} == *"${__persist_wrapper[0]}"* ]] ||
        [[ ${__persist_mode[0]} == 3 && ${PS2-} != *6973* ]]
}

# Puts back what an assignment has replaced, as when .bashrc is read again.
__persist_mend() {
    local form=0 index
    if ! builtin shopt -q promptvars; then form=1; fi
    if [[ ${PS0-} != *"${__persist_ps0[form]}"* ]]; then
        PS0=${PS0-} && PS0=${PS0/"${__persist_ps0[1 - form]}"}${__persist_ps0[form]}
    fi
    # bash does not tell a key binding whether it is reading the rest of a command, so that prompt says it.
    [[ ${PS2-} == *6973* ]] || PS2=${PS2-}'\[\e]6973;'${__persist_token[0]}';continuation;\a\]'
    __persist_unwrap
    __persist_wrap
    if ((form == 1 && __persist_mode[0] == 0)); then __persist_mode=(3); fi
    if [[ -n ${PROMPT_COMMAND[6973]-} ]]; then
        for index in "${!PROMPT_COMMAND[@]}"; do
            if [[ $index != 6973 && ${PROMPT_COMMAND[index]} == "${__persist_hooks[0]}" ]]; then
                builtin unset "PROMPT_COMMAND[$index]"
            fi
        done
    fi
    builtin export -n PS0 PS2 PROMPT_COMMAND
    if [[ -z ${__persist_bound[0]-} && (-o emacs || -o vi) ]]; then __persist_bind; fi
}

# Ctrl-^ asks what the line editor holds, and has the shell follow the terminal.
__persist_bind() {
    __persist_bound=(1)
    builtin bind -m emacs -x "\"\\C-^\": ${__persist_hooks[1]}"
    builtin bind -m vi-insert -x "\"\\C-^\": ${__persist_hooks[1]}"
    # Through another sequence, since older versions keep one command for each sequence in all keymaps.
    builtin bind -m vi-command -x "\"\\e[6973~\": ${__persist_hooks[2]}"
    builtin bind -m vi-command '"\C-^": "\e[6973~"'
}

# --- Starting

# The commands of the run before, for Up. It runs once, after bash has read its history file.
__persist_recall() {
    __persist_status=("$?")
    local line
    PROMPT_COMMAND[0]=${PROMPT_COMMAND[0]/"${__persist_recaller[0]}"}
    # That file may have them too, if the shell lived to write it.
    for line in "${__persist_commands[@]}"; do
        HISTCONTROL=erasedups HISTIGNORE='' builtin history -s -- "$line"
        builtin history -d -1 || :
    done
    for line in "${__persist_commands[@]}"; do builtin history -s -- "$line"; done
    # This counts them as saved, so that they do not reach the file a second time.
    builtin history -a /dev/null || :
    __persist_commands=()
}
__persist_recaller=($'{ __persist_recall; } >/dev/null 2>&1\n') __persist_commands=()

# Before 5.1 there is only one prompt command, so this goes in front of the user's.
__persist_prompt_first() {
    __persist_status=("$?")
    if __persist_is_stale; then __persist_report user && __persist_follow && __persist_report other; fi
    __persist_mend
    __persist_tell prompt
    return "${__persist_status[0]}"
}

# It fails if an editor's script has yet to be read.
__persist_install() {
    if [[ ${VSCODE_SHELL_INTEGRATION-} == persist ]]; then builtin unset VSCODE_SHELL_INTEGRATION; fi
    if [[ -r ${__persist_after[0]} ]]; then . "${__persist_after[0]}"; fi
    __persist_welcome_editor
    __persist_report other
    if [[ -s ${__persist_folder[0]}/restore.sh ]]; then
        . "${__persist_folder[0]}/restore.sh"
        : >|"${__persist_folder[0]}/restore.sh"
    fi
    __persist_mark shell bash >/dev/tty
    if [[ -z ${__persist_heal[0]} ]]; then
        PROMPT_COMMAND[0]=$'{ __persist_prompt_first && builtin :; } >/dev/null 2>&1\n'${PROMPT_COMMAND[0]-}
    else
        # Files that have unset it or made an array of it may do so when they are read again.
        if [[ $(builtin declare -p PROMPT_COMMAND) != 'declare -t'* && -z $(builtin trap -p RETURN) ]]; then
            builtin trap -- "! { :; } 2>/dev/null <\"${__persist_heal[0]}\"" RETURN
        fi
        builtin declare -g +t PROMPT_COMMAND
        # An element of its own survives a later PROMPT_COMMAND=..., and is given the command's status.
        PROMPT_COMMAND[6973]=${__persist_hooks[0]}
        if [[ -n ${bash_preexec_imported-}${__bp_imported-} ]]; then
            precmd_functions=(__persist_printed "${precmd_functions[@]}")
        fi
    fi
    if ((${#__persist_commands[@]})); then PROMPT_COMMAND[0]=${__persist_recaller[0]}${PROMPT_COMMAND[0]-}; fi
    __persist_mend
    [[ -z ${__persist_editor_due[0]-} ]]
}

# `exec` of a shell goes through the daemon, which gives that shell its hooks. A function could not stand in for
# `exec`, whose redirections must last, so an alias adds the daemon for just these commands.
builtin declare -A __persist_shells
for __persist_file in {,-l\ }{{,/bin/,/usr/bin/,/usr/local/bin/}{bash,zsh,fish},{\$,\"\$}{SHELL,BASH,0,\{SHELL\}}{,\"}}{,\ -l,\ -i,\ -il,\ -li,\ --login,\ --norc}; do
    __persist_shells[x$__persist_file]=1
done
if [[ -x ${__persist_daemon[0]} ]]; then
    builtin alias exec='exec ${__persist_token+${__persist_shells[x${BASH_COMMAND#*\}\} }]+"${__persist_daemon[0]}" exec-shell "${__persist_folder[0]}"}}'
fi
builtin unset __persist_file

{ __persist_read_terminal terminal.first; } 2>/dev/null
# So that an editor's script does nothing yet, should the user's files read it themselves.
if [[ -n ${__persist_terminal[1]-} ]]; then VSCODE_SHELL_INTEGRATION=persist; fi
# An attribute with no effect, which shows afterwards whether the variable has been unset.
builtin declare -t PROMPT_COMMAND

if [[ -r ${__persist_files[0]-} ]]; then . "${__persist_files[0]}"; fi
if [[ -r ${__persist_files[1]-} ]]; then . "${__persist_files[1]}"; fi

{ __persist_install "$_" || builtin eval "${__persist_load_editor[0]}"; } >/dev/null 2>&1
