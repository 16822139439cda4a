# The hooks of a session's zsh.

# --- Marks

__persist_mark() {
    builtin printf '\e]6973;%s;%s;%s\a' $__persist_token $1 "$2" >$TTY
}

__persist_mark_line() {
    local line=${${${2[1,1500]}//\\/\\\\}//$'\n'/\\n}
    __persist_mark $1 "${line//[[:cntrl:]]/ }"
}

# Percent-encoded byte by byte.
__persist_mark_directory() {
    builtin setopt local_options no_multibyte
    local byte encoded=
    for byte in ${(s::)PWD}; do
        if [[ $byte == [A-Za-z0-9/._-] ]]; then encoded+=$byte; else encoded+=%${(l:2::0:)$(( [##16] #byte & 255 ))}; fi
    done
    __persist_mark directory $encoded
}

# Tells the holder what is exported. No caller may have a local variable, which could hide one of the user's.
__persist_report() {
    [[ -p $__persist_folder/exports.pipe ]] || return 0
    local __persist_name __persist_fields=()
    for __persist_name in ${(k)parameters[(R)*-export*]} PWD; do
        __persist_fields+=("$__persist_name=${(P)__persist_name}")
    done
    builtin print -rN -- '' $1 $__persist_fields end 1<>$__persist_folder/exports.pipe
}

# --- The attached terminal

# The file has a serial, the editor's scripts, commands and nonce, and then the variables.
__persist_read_terminal() {
    [[ -r $__persist_folder/$1 ]] || return 0
    local entry
    __persist_terminal=("${(@0)$(<$__persist_folder/$1)}")
    __persist_given=()
    for entry in ${__persist_terminal[5,-1]}; do __persist_given[${entry%%=*}]="=${entry#*=}"; done
}

__persist_follow_if_stale() {
    [[ -r $__persist_folder/terminal.now && "$(<$__persist_folder/terminal.now)" != "$__persist_terminal[1]"$'\0'* ]] ||
        return 0
    __persist_report user
    __persist_follow 2>/dev/null
    __persist_report other
}

# A variable that the user has given another value keeps it. TERM does not, since no other value can be right.
__persist_follow() {
    local name tools=$__persist_terminal[3]
    local -A old=("${(@kv)__persist_given}") keys=("${(@kv)terminfo[(I)k*]}")
    __persist_read_terminal terminal.now
    for name in TERMINFO ${(k)old} ${(k)__persist_given}; do
        if [[ $old[$name] == "$__persist_given[$name]" ]]; then continue; fi
        if [[ $name != TERM && ${(P)+name} == 1 && "=${(P)name}" != "$old[$name]" ]]; then continue; fi
        if [[ -n $__persist_given[$name] ]]; then builtin export "$name$__persist_given[$name]"; else builtin unset $name; fi
    done
    if [[ -o zle && $old[TERM] != "$__persist_given[TERM]" ]]; then __persist_rebind; fi
    if [[ -n $tools && -z $__persist_terminal[3] ]]; then path=("${(@)path:#$tools}"); fi
    __persist_welcome_editor
}

# Start-up files bind the sequences that terminfo gave them. The new terminal's get the same widgets.
__persist_rebind() {
    local name keymap widget
    for name in khome kend kich1 kdch1 kpp knp kcuu1 kcud1 kcub1 kcuf1 kbs kcbt kLFT kRIT kf{1..12}; do
        if [[ -z $keys[$name] || -z $terminfo[$name] || $keys[$name] == "$terminfo[$name]" ]]; then continue; fi
        for keymap in emacs viins vicmd; do
            widget=${"$(builtin bindkey -M $keymap -- $keys[$name])"##* }
            if (( ${+widgets[$widget]} )) && [[ $(builtin bindkey -M $keymap -- $terminfo[$name]) == *undefined-key ]]; then
                builtin bindkey -M $keymap -- $terminfo[$name] $widget
            fi
        done
    done
}

# The script is read by a scheduled command, so that it is at the top level, with the user's own options.
__persist_welcome_editor() {
    local tools=$__persist_terminal[3] script=$__persist_terminal[2]/shellIntegration-rc.zsh
    if [[ -n $tools ]] && (( ! ${path[(Ie)$tools]} )); then path=($tools $path); fi
    if [[ -r $script && -z $VSCODE_SHELL_INTEGRATION ]]; then
        builtin sched +0 "if __persist_before_editor; then builtin source ${(q)script}; __persist_after_editor; fi"
    fi
}

__persist_before_editor() {
    [[ -z $VSCODE_SHELL_INTEGRATION ]] || return
    builtin typeset -g VSCODE_NONCE=$__persist_terminal[4] VSCODE_SHELL_ENV_REPORTING=PATH,VIRTUAL_ENV,HOME,SHELL,PWD
    builtin typeset -g USER_ZDOTDIR= VSCODE_ZDOTDIR=
}

__persist_after_editor() {
    builtin unset USER_ZDOTDIR VSCODE_ZDOTDIR
    __persist_report other
    # A hook that is added now has missed this prompt.
    if (( ${+functions[__vsc_precmd]} )); then __vsc_precmd; fi
    if builtin zle; then builtin zle .reset-prompt; fi
}

# --- The hooks

__persist_prompt() {
    __persist_mark prompt $?
    if [[ -z $__persist_begun ]]; then __persist_begin; fi
    if (( $#__persist_stand_ins )); then builtin unfunction $__persist_stand_ins && __persist_stand_ins=(); fi
    __persist_follow_if_stale
    __persist_report user
    # zsh prints its mark for a missing newline before any hook runs, and that is not the command's output.
    if [[ $PROMPT_EOL_MARK != *6973* ]]; then
        PROMPT_EOL_MARK=$'%{\e]6973;'$__persist_token$';end;%?\a%}'${PROMPT_EOL_MARK-%B%S%#%s%b}
        builtin typeset -g +x PROMPT_EOL_MARK
    fi
    # Last, so that what other hooks print is not taken for output either.
    preexec_functions=(${preexec_functions:#__persist_started} __persist_started)
    if [[ -o zle ]]; then __persist_bind; fi
}

__persist_started() {
    __persist_follow_if_stale
    if [[ $3 == *exec* ]]; then __persist_expect_exec "$3"; fi
    if [[ " $3" == *(source|[^[:alnum:].].\ |precmd_functions)* ]]; then builtin sched +0 '{ __persist_mend } 2>/dev/null'; fi
    __persist_mark_directory
    __persist_mark_line start "$1"
}

# For start-up files that assign the whole array. It keeps the status, which the prompt may show.
__persist_mend() {
    local code=$?
    if (( ! ${precmd_functions[(Ie)__persist_prompt]} )); then
        precmd_functions+=(__persist_prompt)
        () { return $code }
        __persist_prompt
    fi
    return $code
}

# `exec` can run a function. For this line, one stands in for the shell, and has the daemon give that its hooks.
__persist_expect_exec() {
    local words=(${(z)1}) name login=
    local at=${words[(Ie)exec]}
    (( at )) && [[ -x $__persist_daemon ]] || return 0
    if [[ $words[at+1] == -l ]]; then login=-l && (( at += 1 )); fi
    name=${(Q)words[at+1]}
    if [[ $name == \$(SHELL|{SHELL}) ]]; then name=$SHELL; fi
    [[ ${name:t} == (bash|zsh|fish) && ${#${(M)words:#$words[at+1]}} == 1 ]] && (( ! ${+functions[$name]} )) || return 0
    functions[$name]="if (( \$#funcstack > 1 )); then command ${(q)name} \"\$@\"; return; fi
        exec ${(q)__persist_daemon} exec-shell ${(q)__persist_folder} $login ${(q)name} \"\$@\""
    __persist_stand_ins+=($name)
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

# Ctrl-^ asks what the line editor holds, and has the shell follow the terminal.
__persist_editor() {
    __persist_follow_if_stale
    local state=ready
    if [[ $BUFFER == *$'\x1e'* ]]; then state=quoted; fi
    if [[ $CONTEXT != start ]]; then state=busy; fi
    __persist_mark_line "editor;$state" "$BUFFER"
}

# A paste that works in every keymap, and that plugins such as url-quote-magic do not rewrite.
__persist_paste() {
    local text
    builtin zle .bracketed-paste text
    LBUFFER+=$text
}

# --- Starting

__persist_begin() {
    __persist_begun=1
    __persist_mark shell zsh
    if [[ -r $__persist_after ]]; then builtin source $__persist_after; fi
    __persist_welcome_editor
    __persist_report other
    if [[ -s $__persist_folder/restore.sh ]]; then
        builtin source $__persist_folder/restore.sh
        __persist_recall $__persist_folder/restore.sh
        : >|$__persist_folder/restore.sh
    fi 2>/dev/null
}

# The commands of the run before, for Up. They go through a file, since zsh does not save again what it has read.
__persist_recall() {
    : >|$1
    () {
        local line
        builtin fc -pa $1 $#__persist_commands $#__persist_commands
        for line in $__persist_commands; do builtin print -rs -- $line; done
        builtin fc -W $1
        builtin unset HISTFILE
    } $1
    builtin fc -R $1
    __persist_commands=()
}
