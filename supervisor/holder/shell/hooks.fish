# Read by a session's fish after the user's own files. It marks prompts and commands.

set -g __persist_token @TOKEN@

function __persist_prompt --on-event fish_prompt
    printf '\e]6973;%s;prompt;%s\a' $__persist_token $status
    # At every prompt, since a plugin may have erased all bindings.
    for mode in default insert visual replace replace_one
        bind -M $mode \x1e __persist_editor
    end
end

# Ctrl-^ asks what the line editor holds.
function __persist_editor
    set -l line (commandline | string collect)
    set -l state ready
    if commandline --paging-mode
        set state busy
    else if test -z "$line"; and contains -- $fish_bind_mode visual replace replace_one
        set fish_bind_mode insert
    end
    __persist_mark_line "editor;$state" "$line"
end

function __persist_mark_line
    set -l lines (string sub --length 1500 -- $argv[2] | string replace -a '\\' '\\\\')
    set -l line (string join '\n' -- $lines | string replace -ra '[[:cntrl:]]' ' ')
    printf '\e]6973;%s;%s;%s\a' $__persist_token $argv[1] "$line"
end

function __persist_started --on-event fish_preexec
    set -g __persist_generation $status_generation
    printf '\e]6973;%s;directory;%s\a' $__persist_token (string escape --style=url -- $PWD)
    __persist_mark_line start $argv[1]
end

function __persist_ended --on-event fish_postexec
    set -l code $status
    # `set` and a background job have no status, and leave that of an earlier command.
    set -q status_generation; and test $status_generation = "$__persist_generation"; and set code 0
    printf '\e]6973;%s;end;%s\a' $__persist_token $code
end

if test -r "$PERSIST_SHELL_AFTER"
    # VS Code's script signs commands with this, but keeps its own copy in a scope that ends too soon.
    set -q VSCODE_NONCE; and set -g __vsc_nonce $VSCODE_NONCE
    source $PERSIST_SHELL_AFTER
end
set -e PERSIST_SHELL_AFTER
