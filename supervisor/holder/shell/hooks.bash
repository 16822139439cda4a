# Start-up file of a session's bash. It reads what bash would have read, then marks prompts and commands.
# bash comes here through --posix and $ENV, the one way in that also works for a login shell.
# shellcheck shell=bash disable=SC1090,SC1091,SC2016

builtin set +o posix
builtin shopt -u inherit_errexit 2>/dev/null
if [[ -n ${PERSIST_SAVED+set} ]]; then ENV=$PERSIST_SAVED; else builtin unset ENV; fi
if [[ ${HISTFILE-} == ~/.sh_history ]]; then HISTFILE=~/.bash_history; fi
__persist_token=@TOKEN@ __persist_rc=${PERSIST_RC-} __persist_after=${PERSIST_SHELL_AFTER-}
__persist_skip=${PERSIST_NO_RC-}
builtin unset PERSIST_HOOKS PERSIST_SAVED PERSIST_RC PERSIST_NO_RC PERSIST_SHELL_AFTER
# So that an editor's script does nothing yet, should the user's files read it themselves.
if [[ -r $__persist_after ]]; then VSCODE_SHELL_INTEGRATION=1; fi

if [[ -n $__persist_skip ]]; then
    :
elif builtin shopt -q login_shell; then
    if [[ -r /etc/profile ]]; then . /etc/profile; fi
    for __persist_file in ~/.bash_profile ~/.bash_login ~/.profile; do
        if [[ -r $__persist_file ]]; then . "$__persist_file"; break; fi
    done
else
    for __persist_file in /etc/bash.bashrc /etc/bash/bashrc; do
        if [[ -r $__persist_file ]]; then . "$__persist_file"; break; fi
    done
    if [[ -r ${__persist_rc:=~/.bashrc} ]]; then . "$__persist_rc"; fi
fi

__persist_prompt() {
    local status=$?
    builtin printf '\e]6973;%s;prompt;%s\a' "$__persist_token" "$status" >&2
    __persist_mend
    return "$status"
}

# Runs before the user's own prompt commands, so that what they print is not taken for output.
__persist_printed() {
    local status=$?
    builtin printf '\e]6973;%s;printed;\a' "$__persist_token" >&2
    return "$status"
}

# Puts back what an assignment has replaced, as when .bashrc is read again.
__persist_mend() {
    [[ ${PS0-} == *__persist_started* ]] || PS0=${PS0-}'$(__persist_started)'
    if [[ -n ${__persist_last-} && -n ${PROMPT_COMMAND[0]-} && ${PROMPT_COMMAND[0]} != *__persist_printed* ]]; then
        # A plain call in front would replace the PIPESTATUS that the user's prompt may show.
        PROMPT_COMMAND[0]=$'case $(__persist_printed) in *)\n'${PROMPT_COMMAND[0]}$'\nesac'
    fi
    # bash does not tell a key binding whether it is reading the rest of a command, so that prompt says it.
    [[ ${PS2-} == *6973* ]] || PS2=${PS2-}'\[\e]6973;'$__persist_token';continuation;\a\]'
    builtin export -n PS0 PS2 PROMPT_COMMAND
    if [[ -z ${__persist_bound-} && (-o emacs || -o vi) ]]; then __persist_bind; fi
}

# Ctrl-^ asks what the line editor holds. The subshell keeps that from DEBUG traps and from $_.
__persist_bind() {
    __persist_bound=1
    builtin bind -m emacs -x '"\C-^": (__persist_editor ready)'
    builtin bind -m vi-insert -x '"\C-^": (__persist_editor ready)'
    # Through another sequence, since older versions keep one command for each sequence in all keymaps.
    builtin bind -m vi-command -x '"\e[6973~": (__persist_editor command)'
    builtin bind -m vi-command '"\C-^": "\e[6973~"'
}

__persist_editor() {
    local state=$1
    if [[ ${READLINE_LINE-} == *$'\x1e'* ]]; then state=quoted; fi
    __persist_mark_line "editor;$state" "${READLINE_LINE-}" >/dev/tty
}

__persist_mark_line() {
    local line=${2:0:1500}
    line=${line//\\/\\\\}
    line=${line//$'\n'/\\n}
    builtin printf '\e]6973;%s;%s;%s\a' "$__persist_token" "$1" "${line//[[:cntrl:]]/ }"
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
    builtin printf '\e]6973;%s;directory;%s\a' "$__persist_token" "$encoded$rest"
}

# The newest history entry, which is not this command if the user's settings left this one out.
__persist_started() {
    local line
    line=$(HISTTIMEFORMAT='' builtin history 1)
    # bash warns when it goes back to a locale that is not installed.
    __persist_mark_directory 2>/dev/null
    __persist_mark_line guess "${line#*[0-9][ *] }"
}

if [[ -z $__persist_after ]] && ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= 501)); then
    # An element of its own survives a later PROMPT_COMMAND=..., and is given the command's status.
    PROMPT_COMMAND=("${PROMPT_COMMAND[@]:-}" __persist_prompt) __persist_last=1
else
    # An editor's script wraps the first element, and takes anything else for a command of the user's.
    PROMPT_COMMAND[0]=$'__persist_prompt\n'${PROMPT_COMMAND[0]-}$'\n__persist_mend'
fi
__persist_mend

if [[ -r $__persist_after && -n ${VSCODE_SHELL_INTEGRATION-} ]]; then
    # A login profile may have replaced PATH, and the editor's command with it.
    __persist_file=${PERSIST_EDITOR-}/bin/remote-cli
    if [[ -d $__persist_file && :$PATH: != *:$__persist_file:* ]]; then PATH=$__persist_file:$PATH; fi
    builtin unset VSCODE_SHELL_INTEGRATION
    . "$__persist_after"
fi
builtin unset __persist_rc __persist_after __persist_skip __persist_file
