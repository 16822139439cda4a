# Read by a session's fish after the user's own files. It marks prompts and commands.

set -g __persist_token @@TOKEN@@
set -g __persist_folder @@FOLDER@@
set -g __persist_daemon @@DAEMON@@

# --- Marks

function __persist_mark
    printf '\e]6973;%s;%s;%s\a' $__persist_token $argv[1] "$argv[2]"
end

function __persist_mark_line
    set -l lines (string sub --length 1500 -- $argv[2] | string replace -a '\\' '\\\\')
    set -l line (string join '\n' -- $lines | string replace -ra '[[:cntrl:]]' ' ')
    __persist_mark $argv[1] "$line"
end

# Tells the holder what is exported. fish keeps universal variables itself.
function __persist_report
    test -p $__persist_folder/exports.pipe; or return 0
    set -l __persist_fields
    for __persist_name in (set --global --export --names)
        set -a __persist_fields "$__persist_name=$$__persist_name"
    end
    printf '%s\0' '' $argv[1] $__persist_fields "PWD=$PWD" end >$__persist_folder/exports.pipe
end

# --- The attached terminal

# The file has a serial, the editor's scripts, commands and nonce, and then the variables.
function __persist_read_terminal
    test -r $__persist_folder/$argv[1]; and set -g __persist_terminal (string split0 <$__persist_folder/$argv[1])
end

# A variable that the user has given another value keeps it. TERM does not, since no other value can be right.
function __persist_follow
    set -l old $__persist_terminal
    __persist_read_terminal terminal.now
    test "$old[1]" = "$__persist_terminal[1]"; and return
    __persist_report user
    set -l new $__persist_terminal[5..-1]
    for name in TERMINFO (string match -r '^[^=]+' -- $old[5..-1] $new)
        set -l was (string match -- "$name=*" $old[5..-1] | string collect)
        set -l entry (string match -- "$name=*" $new | string collect)
        test "$was" = "$entry"; and continue
        test $name != TERM; and set -q $name; and test "$name=$$name" != "$was"; and continue
        if test -n "$entry"
            set -gx $name (string split -m 1 = -- $entry)[2]
        else
            set -eg $name
        end
    end
    contains -- TERM=$TERM $old; or __persist_rebind
    if test -z "$__persist_terminal[3]"; and set -l at (contains -i -- "$old[3]" $PATH); and test -n "$old[3]"
        set -e PATH[$at]
    end
    __persist_welcome_editor
    __persist_report other
end

# Before version 4, fish looks its keys up in terminfo only as it starts.
function __persist_rebind
    string match -q '3.*' $version; and command -q tput; or return
    for key in khome:beginning-of-line kend:end-of-line kdch1:delete-char
        set key (string split : $key)
        set -l sequence (command tput $key[1] 2>/dev/null); or continue
        for mode in default insert
            bind --preset -M $mode $sequence &>/dev/null; or bind --preset -M $mode $sequence $key[2]
        end
    end
end

function __persist_welcome_editor
    set -l tools $__persist_terminal[3]
    set -l script $__persist_terminal[2]/shellIntegration.fish
    test -n "$tools"; and not contains -- $tools $PATH; and set -gx PATH $tools $PATH
    test -r "$script"; and not set -q VSCODE_SHELL_INTEGRATION; or return 0
    # VS Code's script signs commands with the nonce, but keeps its own copy in a scope that ends too soon.
    set -g VSCODE_NONCE $__persist_terminal[4]
    set -g __vsc_nonce $VSCODE_NONCE
    set -g VSCODE_SHELL_ENV_REPORTING PATH,VIRTUAL_ENV,HOME,SHELL,PWD
    source $script
    # The script wraps the prompt at this event, which has passed.
    if set -q __persist_begun
        emit fish_prompt
        commandline -f repaint
    end
end

# --- The hooks

function __persist_prompt --on-event fish_prompt
    __persist_mark prompt $status
    __persist_follow
    __persist_report user
    # At every prompt, since a plugin may have erased all bindings.
    for mode in default insert visual replace replace_one
        bind -M $mode \x1e __persist_editor
    end
end

# Ctrl-^ asks what the line editor holds, and has the shell follow the terminal.
function __persist_editor
    __persist_follow
    set -l line (commandline | string collect)
    set -l state ready
    if commandline --paging-mode
        set state busy
    else if test -z "$line"; and contains -- $fish_bind_mode visual replace replace_one
        set fish_bind_mode insert
    end
    __persist_mark_line "editor;$state" "$line"
end

function __persist_started --on-event fish_preexec
    __persist_follow
    set -g __persist_generation $status_generation
    __persist_mark directory (string escape --style=url -- $PWD)
    __persist_mark_line start $argv[1]
    # Nothing can stand in for `exec`. So a line that is only that runs here, through the daemon, which adds the hooks.
    set -l words (string match -r '^\s*exec +((?:(?:[\w./-]*/)?(?:bash|zsh|fish)|"?\$SHELL"?)(?: +-[\w-]+)*)\s*$' -- $argv[1])
    if set -q words[2]; and test -x $__persist_daemon
        eval set words $words[2]
        command -q $words[1]; and exec $__persist_daemon exec-shell $__persist_folder $words </dev/tty
    end
end

function __persist_ended --on-event fish_postexec
    set -l code $status
    # `set` and a background job have no status, and leave that of an earlier command.
    set -q status_generation; and test $status_generation = "$__persist_generation"; and set code 0
    __persist_mark end $code
end

# --- Starting

__persist_mark shell fish
test -r "$PERSIST_SHELL_AFTER"; and source $PERSIST_SHELL_AFTER
set -e PERSIST_SHELL_AFTER
__persist_read_terminal terminal.first
__persist_welcome_editor
__persist_report other
if test -s $__persist_folder/restore.fish
    source $__persist_folder/restore.fish &>/dev/null
    true >$__persist_folder/restore.fish
    # Older versions cannot be told, but have written each command to their own file.
    string match -q '3.*' $version; or for __persist_command in $__persist_commands
        builtin history append -- $__persist_command
    end
    set -e __persist_commands __persist_command
end
set -g __persist_begun
