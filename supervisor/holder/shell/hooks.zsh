# The .zshenv of a session's zsh. It hands over to the user's own files, and marks prompts and commands.

if (( ${+PERSIST_SAVED} )); then ZDOTDIR=$PERSIST_SAVED; else builtin unset ZDOTDIR; fi
builtin typeset -g __persist_token=@TOKEN@ __persist_after=${PERSIST_SHELL_AFTER-}
if (( ${+PERSIST_NO_RC} )); then builtin unsetopt rcs; fi
builtin unset PERSIST_HOOKS PERSIST_SAVED PERSIST_NO_RC PERSIST_SHELL_AFTER
if [[ -o rcs && -r ${ZDOTDIR:-$HOME}/.zshenv ]]; then builtin source "${ZDOTDIR:-$HOME}/.zshenv"; fi

__persist_prompt() {
    builtin printf '\e]6973;%s;prompt;%s\a' "$__persist_token" "$?" >"$TTY"
    builtin emulate -L zsh
    if [[ -r $__persist_after && -z ${VSCODE_SHELL_INTEGRATION-} ]]; then
        # A login profile may have replaced PATH, and the editor's command with it.
        local cli=${PERSIST_EDITOR-}/bin/remote-cli USER_ZDOTDIR= VSCODE_ZDOTDIR=
        if [[ -d $cli ]] && (( ! ${path[(Ie)$cli]} )); then path=($cli $path); fi
        builtin source "$__persist_after"
        # A hook that is added now has missed this prompt.
        if (( ${+functions[__vsc_precmd]} )); then __vsc_precmd; fi
    fi
    __persist_after=
    # zsh prints its mark for a missing newline before any hook runs, and that is not the command's output.
    if [[ ${PROMPT_EOL_MARK-} != *6973* ]]; then
        PROMPT_EOL_MARK=$'%{\e]6973;'$__persist_token$';end;%?\a%}'${PROMPT_EOL_MARK-%B%S%#%s%b}
    fi
    # Last, so that what other hooks print is not taken for output either.
    preexec_functions=(${preexec_functions:#__persist_started} __persist_started)
    if [[ -o zle ]]; then __persist_bind; fi
}

# At every prompt, since plugins replace whole keymaps.
__persist_bind() {
    builtin zle -N __persist_editor
    builtin zle -N __persist_paste
    local keymap
    for keymap in main emacs viins vicmd; do
        builtin bindkey -M $keymap '^^' __persist_editor '\e[6973~' __persist_paste
    done
}

# Ctrl-^ asks what the line editor holds.
__persist_editor() {
    builtin emulate -L zsh
    local state=ready
    if [[ $BUFFER == *$'\x1e'* ]]; then state=quoted; fi
    if [[ $CONTEXT != start ]]; then state=busy; fi
    __persist_mark_line "editor;$state" "$BUFFER"
}

# A paste that works in every keymap, and that plugins such as url-quote-magic do not rewrite.
__persist_paste() {
    builtin emulate -L zsh
    local text
    builtin zle .bracketed-paste text
    LBUFFER+=$text
}

__persist_started() {
    __persist_mark_directory
    __persist_mark_line start "$1"
}

# Percent-encoded byte by byte.
__persist_mark_directory() {
    builtin emulate -L zsh -o no_multibyte
    local byte encoded=
    for byte in ${(s::)PWD}; do
        if [[ $byte == [A-Za-z0-9/._-] ]]; then encoded+=$byte; else encoded+=%${(l:2::0:)$(( [##16] #byte & 255 ))}; fi
    done
    builtin printf '\e]6973;%s;directory;%s\a' "$__persist_token" "$encoded" >"$TTY"
}

__persist_mark_line() {
    builtin emulate -L zsh
    local line=${${${2[1,1500]}//\\/\\\\}//$'\n'/\\n}
    builtin printf '\e]6973;%s;%s;%s\a' "$__persist_token" "$1" "${line//[[:cntrl:]]/ }" >"$TTY"
}

# For start-up files that assign the whole array. A scheduled command runs just after the first prompt's hooks.
__persist_mend() {
    if [[ " ${precmd_functions[*]-} " != *' __persist_prompt '* ]]; then
        precmd_functions+=(__persist_prompt)
        __persist_prompt
    fi
}

builtin typeset -ga precmd_functions preexec_functions
precmd_functions+=(__persist_prompt)
builtin sched +0 __persist_mend
